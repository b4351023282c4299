"""How far the default model of the runs errs over the whole domain: a cautious estimate, to stop on.

Runs that are chosen for the model gather at the bounds and where it is poor. They scatter more than the domain does, so
the spread is taken from predictions over the domain. The error is the larger of the cross-validated one and of the
model's own deviation there, with a margin. Of many checks one would be lucky, so a limit counts as met only if it also
was without the latest results. docs/benchmarks.md measures how often that is still wrong.
"""

from itertools import compress

import numpy as np

from sbo.core.description import Description, Output
from sbo.core.runs import Runs
from sbo.core.study import ModelError, OutputError
from sbo.core.threads import one_thread
from sbo.core.wording import quantity
from sbo.search import settings
from sbo.search.domain import Domain
from sbo.search.landscape import Landscape
from sbo.search.task import Task
from sbo.surrogate.of_runs import fit_runs, model_inputs
from sbo.surrogate.regressor import DictionaryRegressor

LISTED = 6


def unknown_error(task: Task) -> ModelError:
    return ModelError(results=0, met=False if task.accuracy and task.accuracy.has_limit else None, outputs={})


def model_error(task: Task, runs: Runs) -> ModelError:
    """Like a proposal, a function of the task and the ordered runs alone."""
    accuracy, runs = task.accuracy, runs[runs.informative & ~runs.pending].canonical
    assert accuracy
    results, count = accuracy.results(runs), int(runs.succeeded.sum())
    least = len(runs.description.space.free) + settings.ESTIMATE_SURPLUS
    if not results or any(len(np.unique(runs.X[np.isfinite(y)], axis=0)) < least for y in results.values()):
        return unknown_error(task) | {"results": count}
    with one_thread():
        domain = Domain(Landscape(runs, task), np.random.default_rng(task.seed))
    errors, spreads = np.hstack([_estimate(runs.X, group, domain, 1) for group in _alike(results)])
    names = [name for group in _alike(results) for name in group]
    limits = np.array([accuracy.limit(*pair) for pair in zip(names, spreads, strict=True)], float)
    if accuracy.has_limit and not (errors > limits).any():
        earlier = [_estimate(runs.X, group, domain, settings.CONFIRMING_SHARE)[0] for group in _alike(results)]
        errors = np.maximum(errors, np.concatenate(earlier))
    outputs = {
        name: OutputError(rmse=error, share=error / (spread or 1))
        for name, error, spread in zip(names, errors.tolist(), spreads.tolist(), strict=True)
    }
    return ModelError(results=count, met=not (errors > limits).any() if accuracy.has_limit else None, outputs=outputs)


def _alike(results: dict[str, np.ndarray]) -> list[dict[str, np.ndarray]]:
    """The outputs that the same runs have, which can share a fit."""
    groups: dict[bytes, dict[str, np.ndarray]] = {}
    for name, y in results.items():
        groups.setdefault(np.isfinite(y).tobytes(), {})[name] = y
    return list(groups.values())


def _estimate(X: np.ndarray, results: dict[str, np.ndarray], domain: Domain, share: float) -> np.ndarray:
    """A row of errors and one of spreads, from the first `share` of the results."""
    space, Y = domain.landscape.space, np.column_stack(list(results.values()))
    rows = np.flatnonzero(np.isfinite(Y[:, 0]))
    rows = rows[: int(share * len(rows))]
    varied = np.ptp(np.vstack([X[rows], domain.X]), axis=0) > 0
    variables = list(compress(space.variables, varied))
    known, wanted = (model_inputs(variables, own[:, varied], choices_as_text=False) for own in (X[rows], domain.X))
    # As for `sbo fit`, the failures are already left out.
    plain = Runs.from_outputs(Description(space, tuple(map(Output, results)), failed_values=()), X[rows], Y[rows])
    model = fit_runs(plain, list(results), known, DictionaryRegressor(verbose=False, n_jobs=1))
    mean, std = model.predict(wanted, return_std=True)
    own = np.sqrt(domain.weights @ std**2) * (np.ptp(Y[rows], axis=0) > 0)
    spreads = np.sqrt(domain.weights @ (mean - domain.weights @ mean) ** 2 + own**2)
    return np.array([settings.ERROR_MARGIN * np.maximum(model.cv_rmse_, own), spreads])


def error_sentence(error: ModelError, description: Description) -> str:
    if not error["outputs"]:
        return "There are too few results to tell the model's error."
    worst = sorted(error["outputs"].items(), key=lambda pair: -pair[1]["share"])
    parts = [
        f"{name} {quantity(float(format(own['rmse'], '.2g')), description.all_units.get(name, ''))} "
        f"({100 * own['share']:.3g}% of its spread)"
        for name, own in worst[:LISTED]
    ]
    more = f", and {len(worst) - LISTED} other outputs" * (len(worst) > LISTED)
    verdict = {True: " That is within max_error.", False: " That is not yet within max_error.", None: ""}[error["met"]]
    return f"A model of {error['results']:,} results is likely to err by at most: {', '.join(parts)}{more}.{verdict}"
