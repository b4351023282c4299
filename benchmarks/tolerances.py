"""Yield and reliability on real simulators, against plain Monte Carlo on the simulator itself.

usage: python -m benchmarks.tolerances {search,intervals,optima} [CASE ...] [--seeds N] [--first-seed K] [--budget N]

search     the true yield of the result when 95% is asked, and its gap to the best known such design
intervals  how often the stated 95% interval holds the true yield, and its width: for the result of a plain search, and
           for the best known reliable design; from the search's runs alone, and after 20 further runs
optima     seeks such designs without the models, by SLSQP on the simulator

A design that beats the best known one, and has the yield, takes its place in their file.
"""

import argparse
import copy
import json
import time
from typing import Any

import numpy as np
from pymoo.optimize import minimize
from scipy import optimize
from scipy.special import ndtri

import sbo
from problems.simulators.cases import stored_optima
from problems.simulators.tolerances import OPTIMA_FILE, RELIABILITY, SCATTERED, Scattered, reliable_optima, true_yield

FURTHER_RUNS = 20


def search(name: str, seeds: range, budget: int, draws: int) -> None:
    case, rows = SCATTERED[name], []
    for seed in seeds:
        began, algorithm = time.process_time(), sbo.SBO(tolerances=case.deviations, reliability=RELIABILITY)
        result = minimize(case.make(), algorithm, ("n_evals", budget), seed=seed)
        seconds, true, stated = time.process_time() - began, true_yield(case, result.X, draws), result.as_built
        rows.append([true, stated.share, result.F[0], seconds / budget])
        record(name, {"optimum": float(result.F[0]), "yield": true, "by": "sbo", "design": result.X.tolist()})
        print(f"  {seed}: true {true:.1%}, stated {stated.figure}, objective {result.F[0]:.6g}", flush=True)
    (true, share, objective, seconds), least = np.median(rows, axis=0), np.min(rows, axis=0)[0]
    gap = (objective - (best := reliable_optima().get(name, {"optimum": np.nan})["optimum"])) / abs(best)
    print(f"{name} ({case.group}): true {true:.1%} >= {least:.1%}, stated {share:.1%}, gap {gap:+.2%}, {seconds:.2f} s")


def intervals(name: str, seeds: range, budget: int, draws: int) -> list[list[tuple[bool, float, float]]]:
    """For each design, before and after the further runs: whether the interval holds, its width, and the error."""
    case, reliable, rows = SCATTERED[name], np.array(reliable_optima()[name]["design"]), []
    known = true_yield(case, reliable, draws)
    for seed in seeds:
        result = minimize(case.make(), sbo.SBO(tolerances=case.deviations), ("n_evals", budget), seed=seed)
        for x, true in ((result.X, true_yield(case, result.X, draws)), (reliable, known)):
            own = copy.deepcopy(result)
            estimates = [sbo.estimate_yield(own, design=x, runs=runs) for runs in (0, FURTHER_RUNS)]
            rows.append([(one.low <= true <= one.high, one.high - one.low, abs(one.share - true)) for one in estimates])
            print(f"{name} {seed}: true {true:.1%}, stated", " then ".join(one.figure for one in estimates), flush=True)
    return rows


def backed_off(case: Scattered, x: np.ndarray, rounds: list[float]) -> np.ndarray:
    """SLSQP on the simulator, with each limit moved in by so many first-order deviations in each round."""
    problem, known = case.make(), dict[bytes, np.ndarray]()
    width = problem.xu - problem.xl

    def goals(u: np.ndarray) -> np.ndarray:
        if u.tobytes() not in known:
            known[u.tobytes()] = np.nan_to_num(np.array(problem.function(problem.xl + u * width), float), nan=1e3)
        return known[u.tobytes()]

    for scores in rounds:
        u, steps = (x - problem.xl) / np.where(width, width, 1), np.diag(case.sizes(x))
        rises = np.array([[problem.function(x + step), problem.function(x - step)] for step in steps]) - goals(u)
        backoff = scores * np.linalg.norm(np.nan_to_num(rises).max(axis=1).clip(0), axis=0)[1:]
        size = abs(goals(u)[0])
        found = optimize.minimize(
            lambda u, size=size: goals(u)[0] / size,
            u,
            method="SLSQP",
            bounds=[(0, 1)] * len(u),
            constraints={"type": "ineq", "fun": lambda u, backoff=backoff: -goals(u)[1:] - backoff},
            options={"eps": 3e-4, "maxiter": 40, "ftol": 1e-6},
        )
        # At a kink it may go astray, so the best point that it has seen counts.
        seen = {u: y for u, y in known.items() if (y[1:] + 0.999 * backoff <= 0).all()}
        x = problem.xl + width * (np.frombuffer(min(seen, key=lambda u: seen[u][0])) if seen else found.x)
    return x


def optimum(name: str, seeds: range, budget: int, draws: int) -> dict[str, object]:
    """From the best known nominal designs. The common number of deviations is then set by Monte Carlo."""
    case, problem = SCATTERED[name], SCATTERED[name].make()
    starts = stored_optima().get(name, {}).get("designs")
    starts = starts or [minimize(case.make(), sbo.SBO(), ("n_evals", budget), seed=seed).X for seed in seeds]
    scores, wanted = 2.0, float(ndtri(RELIABILITY))
    designs = [backed_off(case, np.array(start), [0.0, 1.0, scores, scores]) for start in starts]
    x = min(designs, key=lambda x: (np.max(problem.function(x)[1:]) > 0, problem.function(x)[0]))
    for _ in range(5):
        if abs((share := true_yield(case, x, draws)) - RELIABILITY) < 0.003:
            break
        scores += 0.9 * (wanted - float(ndtri(np.clip(share, 0.6, 0.999))))
        x = backed_off(case, x, [scores])
    else:
        share = true_yield(case, x, draws)
    return {"optimum": float(problem.function(x)[0]), "yield": share, "by": "SLSQP", "design": x.tolist()}


def record(name: str, entry: dict[str, Any]) -> None:
    """Keep a design that is better than the best known one, if it has the yield."""
    found = reliable_optima()
    if entry["yield"] > RELIABILITY - 0.003 and entry["optimum"] < found.get(name, {"optimum": np.inf})["optimum"]:
        found[name] = entry
        OPTIMA_FILE.write_text("{\n" + ",\n".join(f'"{n}": {json.dumps(found[n])}' for n in found) + "\n}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=["search", "intervals", "optima"])
    parser.add_argument("cases", nargs="*", default=list(SCATTERED))
    for option, default in (("--seeds", 5), ("--first-seed", 1), ("--budget", 150), ("--draws", 2000)):
        parser.add_argument(option, type=int, default=default)
    args, rows = parser.parse_args(), []
    for name in args.cases:
        given = (name, range(args.first_seed, args.first_seed + args.seeds), args.budget, args.draws)
        if args.task == "search":
            search(*given)
        elif args.task == "intervals":
            rows += intervals(*given)
        else:
            record(name, entry := optimum(*given))
            print(name, entry, flush=True)
    for stage, own in zip(
        ("at once", f"after {FURTHER_RUNS} runs"), np.swapaxes(rows, 0, 1) if rows else (), strict=False
    ):
        width, error = np.median(own[:, 1:], axis=0)
        print(f"{stage}: {own[:, 0].sum():.0f} of {len(own)} hold; median width {width:.1%}, median error {error:.1%}")


if __name__ == "__main__":
    main()
