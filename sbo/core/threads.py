"""The threads of the linear algebra, which small fits only lose by, and which would change their rounding."""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


@cache
def _pools() -> ThreadpoolController:
    """The BLAS libraries. Finding them takes milliseconds, so it is done once."""
    return ThreadpoolController().select(user_api="blas")


def one_thread() -> AbstractContextManager[Any]:
    return _pools().limit(limits=1)


def allowed_cores() -> int:
    """As many cores as BLAS may use, which follows OMP_NUM_THREADS and the limits of an enclosing parallel search."""
    return max((pool["num_threads"] for pool in _pools().info()), default=1)
