"""Parameters that the data cannot tell apart: directions in which their effects on the response cancel."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr
from scipy.optimize import linprog
from scipy.sparse.csgraph import connected_components

from sbo.calibration.misfit import Misfit, jacobian
from sbo.core.variable import Variable
from sbo.core.wording import and_joined

# A direction is flat if the data allow this share of the range along it, either way,
FLAT_REACH = 0.25
# and if the parameters' effects along it cancel to this share. Otherwise it may be the runs that are too few.
CANCELLATION = 0.05
# A parameter belongs to a flat direction if it moves by this share of what the leading one does.
MEMBERSHIP = 0.15
# A factor or a power this near to 1 is written as 1.
NEAR_ONE = 0.07


@dataclass(frozen=True)
class Group:
    """`combination` is what the data do determine of a pair, such as "board + probe"; `text` is the whole finding."""

    names: tuple[str, ...]
    combination: str
    text: str


def flat_directions(misfit: Misfit, fit: np.ndarray, t: float) -> np.ndarray:
    """(k, p), each led by a parameter that the others leave alone, and with zeros for those that hardly move."""
    J = jacobian(lambda u: misfit.at(u).r, fit)
    flat = []
    for way in np.linalg.svd(np.vstack([J, np.zeros((len(fit), len(fit)))]), full_matrices=False)[2]:
        step = FLAT_REACH * way / np.abs(way).max()
        variance, change = misfit.at(np.array([fit + step, fit - step])).variance.max(axis=0), J @ step
        idle = np.linalg.norm(J * step) < t
        cancels = np.linalg.norm(change) < CANCELLATION * np.linalg.norm(J * step)
        if idle or (cancels and np.sum(change**2 / (1 + variance)) < t**2):
            flat.append(way)
    if not flat:
        return np.zeros((0, len(fit)))
    leading = qr(np.array(flat), pivoting=True)[2][: len(flat)]
    ways = np.linalg.solve(np.array(flat)[:, leading], flat)
    ways[np.abs(ways) < MEMBERSHIP] = 0
    for way, lead in zip(ways, leading, strict=True):
        # Anew among its members, since the others had taken up some of the model's error.
        others = (way != 0) & (np.arange(len(fit)) != lead)
        way[others] = np.linalg.lstsq(J[:, others], -J[:, lead])[0]
    return ways


def flat_ends(ways: np.ndarray, fit: np.ndarray) -> np.ndarray:
    """The points, (n, p), at which each parameter is least and greatest along the flat directions, in the bounds."""
    sides, room = np.vstack([ways.T, -ways.T]), np.append(1 - fit, fit)
    steps = [linprog(side, sides, room, bounds=(None, None)).x for side in sides if side.any()]
    return fit + np.reshape(steps, (len(steps), len(ways))) @ ways


def grouped(ways: np.ndarray, variables: list[Variable], best: np.ndarray) -> list[Group]:
    """`best` holds the variables' values in the best run."""
    moves, groups = ways != 0, []
    count, labels = connected_components(moves.T @ moves)
    for members in (np.flatnonzero(labels == label) for label in range(count)):
        if len(members) < 2:
            continue
        own, names = ways[moves[:, members].any(axis=1)][:, members], [variables[k].name for k in members]
        combination, text = "", f"The data cannot tell {and_joined(names)} apart: "
        if len(members) == 2 and len(own) == 1:
            combination, value = _combination([variables[k] for k in members], best[members], own[0])
            text += f"they determine only {combination}, which is about {value:.4g}."
        elif len(own) == 1:
            up, down = ([name for name, move in zip(names, own[0], strict=True) if sign * move > 0] for sign in (1, -1))
            text += f"raising {and_joined(up)}" + (f" while lowering {and_joined(down)}" if down else " together")
            text += " leaves the fit as good."
        else:
            text += f"they determine only {len(members) - len(own)} of {len(members)} independent combinations."
        groups.append(Group(tuple(names), combination, text))
    return groups


def _combination(pair: list[Variable], best: np.ndarray, way: np.ndarray) -> tuple[str, float]:
    """What stays the same along the way, and its value: a plain sum or product if one will do."""
    rates = [x * np.log(v.upper / v.lower) if v.log else v.upper - v.lower for v, x in zip(pair, best, strict=True)]
    (first, second), factor = (variable.name for variable in pair), -np.divide(*(way * rates))
    power = factor * best[1] / best[0] if (best > 0).all() else np.inf
    misses = np.abs(np.abs([factor, power]) - 1)
    plain = misses < NEAR_ONE
    product = plain[1] if plain.sum() == 1 else all(variable.log for variable in pair)
    size = power if product else factor
    size = np.sign(size) if plain.any() else float(f"{size:.2g}")
    if product:
        return f"{first} {'×' if size > 0 else '/'} {second}" + f"^{abs(size):g}" * int(abs(size) != 1), best[0] * best[
            1
        ] ** size
    scaled = second if abs(size) == 1 else f"{abs(size):g} × {second}"
    return f"{first} {'+' if size > 0 else '−'} {scaled}", best[0] + size * best[1]
