"""The arrays of several runs, side by side."""

from collections.abc import Sequence

import numpy as np

from sbo.core.description import AXIS, Measurement


def aligned_arrays(
    arrays: np.ndarray, measurements: Sequence[Measurement]
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """From each run's dict, those that all have in one shape; and the axes of the curves among them.

    A curve is put on the steps of the first run, and on the points of any data that it is compared with.
    """
    values, axes = {}, {}
    for name in (name for name in arrays[0] if not name.endswith(AXIS) and all(name in own for own in arrays)):
        if all(name + AXIS in own for own in arrays):
            knots = [x for m in measurements if m.response == name for x in m.x or ()]
            steps = arrays[0][name + AXIS]
            x = axes[name] = np.union1d(steps, np.clip(knots, steps[0], steps[-1]))
            values[name] = np.array([np.interp(x, own[name + AXIS], own[name]) for own in arrays])
        elif len({own[name].shape for own in arrays}) == 1:
            values[name] = np.stack([own[name] for own in arrays])
    return values, axes
