"""How an SBO is copied: by `minimize`, into its history, and into a pickle."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import cloudpickle

from sbo.algorithm.loop import Loop
from sbo.evaluation.fidelities import named_fidelities

# What a copy shares with its original: the user's live objects, and inputs that never change.
SHARED = ("executor", "callback", "cheap_constraints", "repair", "initial", "problem", "fidelities")
# What may hold lambdas, which plain pickle refuses. GA() does.
CLOSURES = ("inner", "surrogate", "cheap_constraints", "repair", "tolerances")


class Copying:
    n_iter: Any
    _loop: Loop
    _in_callback = False

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """The copy takes over the store, which only one of them can hold."""
        memo.update({id(getattr(self, name)): getattr(self, name) for name in SHARED})
        memo.update({id(coarse): coarse for coarse, _ in named_fidelities(vars(self)["fidelities"]).values()})
        if hasattr(self, "_loop") and not (self._in_callback or self._loop.scheduler):
            self._loop.close()
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__dict__ = copy.deepcopy(self._state(), memo)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state = {**self._state(), "executor": None}
        closures = {key: state.pop(key) for key in CLOSURES}
        return {**state, "_closures": cloudpickle.dumps(closures)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        closures = cloudpickle.loads(state.pop("_closures"))
        self.__dict__ = state | closures

    def _state(self) -> dict[str, Any]:
        # A checkpoint that is made in a callback belongs to an iteration that is over.
        return {**vars(self), "_in_callback": False, "n_iter": self.n_iter + 1 if self._in_callback else self.n_iter}

    @contextmanager
    def _between_iterations(self) -> Iterator[None]:
        self._in_callback = True
        try:
            yield
        finally:
            self._in_callback = False
            self.n_iter += 1

    def _snapshot(self) -> Self:
        """An entry of `history`. Individuals never change, so unlike pymoo's deep copy it shares them."""
        state, twin = vars(self), object.__new__(type(self))
        own = {name: copy.deepcopy(state[name]) for name in ("termination", "data")}
        own |= {"evaluator": copy.copy(state["evaluator"]), "_loop": self._loop.snapshot()}
        twin.__dict__ = state | own | dict.fromkeys(("history", "callback", "display"))
        return twin
