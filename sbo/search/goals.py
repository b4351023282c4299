"""Goals as the search weighs them: each constraint's violation counts against that constraint's usual scatter."""

import numpy as np

from sbo.core.description import EQUALITY_TOLERANCE, Description


class Goals:
    """`scales` is a typical deviation of each column of Y, which holds F, G and H side by side."""

    def __init__(self, description: Description, Y: np.ndarray) -> None:
        self.description, self.n_obj, self.n_ieq = description, description.n_obj, description.n_ieq
        typical = np.median(np.abs(Y - np.median(Y, axis=0)), axis=0)
        self.scales = np.where(typical > 0, typical, np.where(np.ptp(Y, axis=0) > 0, np.ptp(Y, axis=0), 1))
        _, G, H = description.split(self.scales)
        self.constraint_scales = np.concatenate([G, H, H])

    def is_inequality(self, column: int) -> bool:
        return 0 <= column - self.n_obj < self.n_ieq

    def constraints(self, Y: np.ndarray) -> np.ndarray:
        return self.description.inequalities(Y)

    def violation(self, C: np.ndarray) -> np.ndarray:
        return (np.maximum(C, 0) / self.constraint_scales).sum(axis=1)

    def margins(self, S: np.ndarray) -> np.ndarray:
        """How far each constraint is to be cleared, given the doubt S about each column of Y."""
        # Even an exact model needs a margin, since pymoo forgives no rounding error.
        _, G, H = self.description.split(S + 1e-10 * self.scales)
        H = np.minimum(H + 0.01 * EQUALITY_TOLERANCE, 0.9 * EQUALITY_TOLERANCE)
        return np.hstack([G, H, H])
