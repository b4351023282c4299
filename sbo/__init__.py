"""Surrogate-based optimization for expensive simulations, as a pymoo algorithm."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `sbo --help` and `sbo status` do not wait for scikit-learn.
_HOMES = {
    "SBO": "sbo.algorithm",
    "DictionaryRegressor": "sbo.surrogate.dictionary",
    "SigmoidRegressor": "sbo.surrogate.sigmoid",
    "IncrementalRegressor": "sbo.surrogate.incremental",
    "sensitivity": "sbo.surrogate.sobol",
    "SurrogateProblem": "sbo.search.surrogate_problem",
    "design": "sbo.cli.planning",
    "suggest": "sbo.cli.planning",
    "fit_table": "sbo.cli.fitting",
    "predict_table": "sbo.cli.predicting",
    "read_store": "sbo.evaluation.store",
    "SolverProblem": "sbo.evaluation.solver",
    "read_results": "sbo.cli.results",
    "read_table": "sbo.tables",
    "save": "sbo.exchange.model_file",
    "load": "sbo.exchange.model_file",
    "Report": "sbo.report.document",
    "export": "sbo.exchange.formats",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'sbo' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
