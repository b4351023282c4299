"""Checks on SBO's options, made before any evaluation is spent."""

import difflib
import inspect
from collections.abc import Iterable
from typing import Any

import numpy as np
from pymoo.core.algorithm import Algorithm
from pymoo.core.termination import Termination

OWN = ("batch_size", "initial", "surrogate", "inner", "cheap_constraints", "log_scale", "store", "workers", "executor")
PYMOO = tuple(name for name in inspect.signature(Algorithm).parameters if name != "kwargs")


def check_names(names: Iterable[str], known: Iterable[str]) -> None:
    """pymoo accepts any keyword in silence."""
    known = list(known)
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"the options are {', '.join(known)}"
            raise TypeError(f"SBO has no option {name!r}; {hint}")


def check_values(options: Any) -> None:
    for name in ("batch_size", "workers"):
        value = getattr(options, name)
        whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
        if not (whole and value >= 1) and not (name == "workers" and value is None):
            raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")
    surrogate, inner, executor = options.surrogate, options.inner, options.executor
    if surrogate is not None and not _is_regressor(surrogate):
        raise TypeError(f"surrogate must be a scikit-learn regressor, such as SVR(), not {surrogate!r}")
    if inner is not None and not isinstance(inner, Algorithm):
        raise TypeError(f"inner must be a pymoo algorithm, such as DE(), not {inner!r}")
    if executor is not None and (isinstance(executor, type) or not hasattr(executor, "submit")):
        raise TypeError(f"executor must be a concurrent.futures executor or a Dask client, not {executor!r}")


def check_termination(termination: Any) -> None:
    if not isinstance(termination, Termination | tuple | list | str):
        raise TypeError(f'the termination is {termination!r}; write a budget as ("n_evals", 100)')


def _is_regressor(model: Any) -> bool:
    from sklearn.base import ClassifierMixin

    complete = all(hasattr(model, name) for name in ("fit", "predict", "get_params"))
    return complete and not isinstance(model, type | ClassifierMixin)


def worker_count(workers: int | None, executor: Any) -> int | None:
    """How many designs run at once; None for a run in this process."""
    if workers is not None or executor is None:
        return workers and int(workers)
    size = sum(executor.nthreads().values()) if hasattr(executor, "nthreads") else getattr(executor, "_max_workers", 0)
    if not size:
        raise ValueError("the executor does not say how many jobs it runs at once; give workers as well")
    return int(size)
