"""Surrogate-based optimization for expensive simulations, as a pymoo algorithm."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `sbo --help` and `sbo status` do not wait for scikit-learn.
_HOMES = {
    "SBO": "sbo.algorithm.adapter",
    "GainTermination": "sbo.algorithm.termination",
    "DictionaryRegressor": "sbo.surrogate.regressor",
    "SigmoidRegressor": "sbo.surrogate.papers.sigmoid",
    "IncrementalRegressor": "sbo.surrogate.papers.incremental",
    "sensitivity": "sbo.surrogate.sobol",
    "SurrogateProblem": "sbo.algorithm.surrogate_problem",
    "design": "sbo.study.planning",
    "suggest": "sbo.study.suggesting",
    "fit_table": "sbo.study.fitting",
    "predict_table": "sbo.study.predicting",
    "read_store": "sbo.evaluation.store",
    "ResponseProblem": "sbo.evaluation.response_problem",
    "SolverProblem": "sbo.evaluation.solver.problem",
    "read_results": "sbo.study.results",
    "run_study": "sbo.study.running",
    "estimate_yield": "sbo.study.yields",
    "repeat_runs": "sbo.study.running",
    "forget_runs": "sbo.study.editing",
    "restore_runs": "sbo.study.editing",
    "keep_runs": "sbo.study.editing",
    "reread_runs": "sbo.study.editing",
    "read_table": "sbo.tables",
    "save": "sbo.exchange.model_file",
    "load": "sbo.exchange.model_file",
    "Report": "sbo.study.reporting",
    "export": "sbo.study.exporting",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sbo' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
