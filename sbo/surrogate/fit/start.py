"""Initial ridge atoms for inputs in [−1, 1]: Algorithm 3 of Belyaev and Burnaev, and a deterministic form of it."""

import numpy as np
from scipy.special import ndtri


def start(n_atoms: int, n_inputs: int, exponent: float, rng: np.random.Generator | None = None) -> np.ndarray:
    """Return Θ, (p, d + 1): a row for each atom, its direction and then its offset.

    Directions are uniform on the sphere, norms uniform on [0, r] and offsets a grid on [−r, r], with
    r = √d·p^`exponent`. The paper's exponent is 1/N; Nguyen and Widrow's is 1/d. Without `rng`, directions and norms
    come from an evenly spread fixed sequence.
    """
    radius = np.sqrt(n_inputs) * n_atoms**exponent
    if rng is None:
        even = _even_points(n_atoms, n_inputs + 1)
        normal, share = ndtri(even[:, 1:]), even[:, 0]
    else:
        normal, share = rng.standard_normal((n_atoms, n_inputs)), rng.random(n_atoms)
    directions = normal * (radius * share / np.linalg.norm(normal, axis=1))[:, None]
    return np.column_stack([directions, np.linspace(-radius, radius, n_atoms) if n_atoms > 1 else [0.0]])


def _even_points(count: int, dimension: int) -> np.ndarray:
    """Multiples of the square roots of the primes, modulo 1: Richtmyer's sequence in the open unit cube."""
    composite = np.zeros(16 * dimension + 16, dtype=bool)
    for factor in range(2, int(len(composite) ** 0.5) + 1):
        composite[factor * factor :: factor] = True
    primes = np.flatnonzero(~composite)[2 : dimension + 2]
    return np.arange(1, count + 1)[:, None] * np.sqrt(primes) % 1
