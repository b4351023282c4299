"""Slopes as further observations of centred atoms, after the values.

Observation a reads eₐ·f + vₐ·∇f at the point zₐ: a value has e = 1 and v = 0, and a slope e = 0 and v along its input.
Its covariance with b is that operator applied to both arguments of the atoms' covariance function.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist

from sbo.surrogate.fit.families import FactorFamily, RadialFamily
from sbo.surrogate.model.atoms import FactorAtoms, QuadraticAtoms, RadialAtoms, SlopedAtoms
from sbo.surrogate.model.shapes import RADIAL_BENDS, RADIAL_SHAPES
from sbo.surrogate.model.warps import InputWarp, WarpedOutputs


@dataclass(frozen=True, eq=False)
class Slopes:
    """The finite entries of dy/dX, with `stretch` = dz/dx at each."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    stretch: np.ndarray

    @classmethod
    def of(cls, slopes: np.ndarray | None, X: np.ndarray, inputs: InputWarp) -> "Slopes | None":
        if slopes is None or not (given := np.isfinite(slopes)).any():
            return None
        rows, columns = np.nonzero(given)
        return cls(rows, columns, slopes[given], inputs.slope(X)[given])

    def appended(self, outputs: WarpedOutputs, y: np.ndarray) -> WarpedOutputs:
        """The outputs followed by the slopes, under each warp. The slopes count in its spread, so one row is enough."""
        warps, T, log_jacobians = [], [], []
        for warp in outputs.warps:
            rates = replace(warp, spread=1.0).tangent(y)[1]
            slopes = self.values / self.stretch / rates[self.rows]
            warps.append(warp := replace(warp, spread=float(np.hypot(warp.spread, np.sqrt(np.mean(slopes**2))))))
            T.append(np.append(warp.forward(y), slopes / (warp.spread or 1.0)))
            sizes = np.abs(np.append(rates, rates[self.rows] * self.stretch)) * (warp.spread or 1.0)
            log_jacobians.append(-np.log(np.maximum(sizes, 1e-300)).sum())
        return WarpedOutputs(tuple(warps), np.array(T), np.array(log_jacobians))

    def readings(self, Z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each observation, its row of Z, its e and its v."""
        n, d = Z.shape
        owners = np.append(np.arange(n), self.rows)
        return owners, 1.0 * (np.arange(len(owners)) < n), np.vstack([np.zeros((n, d)), np.eye(d)[self.columns]])

    def trends(self, Z: np.ndarray, profile: np.ndarray) -> list[np.ndarray]:
        """The covariances under the linear, square, cross, bowl and profile trends."""
        owners, e, V = self.readings(Z)
        Z, e = Z[owners], e[:, None]
        linear, squares = e * Z + V, Z * (e * Z + 2 * V)
        inner, lengths = Z @ Z.T, squares.sum(axis=1)
        # z ⊗ z is read as z ⊗ h + h ⊗ z.
        half = e * Z / 2 + V
        cross = 2 * (inner * (half @ half.T) + (Z @ half.T) * (half @ Z.T))
        return [linear @ linear.T, squares @ squares.T, cross, np.outer(lengths, lengths), linear @ profile @ linear.T]

    def on(self, atoms: QuadraticAtoms | RadialAtoms | FactorAtoms) -> SlopedAtoms:
        return SlopedAtoms(atoms, self.rows, self.columns)


class SlopedFamily(RadialFamily):
    """Radial atoms. With Δ = zₐ − z_b, A = vₐ·Δ, B = v_b·Δ and C = vₐ·v_b, all in the metric, the covariance is

    eₐ e_b φ + 2 φ′ (e_b A − eₐ B − C) − 4 φ″ A B.
    """

    def __init__(
        self, slopes: Slopes, Z: np.ndarray, shape: str, kind: str, axes: np.ndarray | None, rank: int
    ) -> None:
        super().__init__(Z, shape, kind, axes, rank)
        self.owners, self.e, self.V = slopes.readings(Z)

    def covariance(self, theta: np.ndarray) -> np.ndarray:
        metric, n, e = self._metric(theta), len(self.Z), self.e
        self.theta, scaled, V = theta, self.Z @ metric, self.V @ metric
        squared = cdist(scaled, scaled, "sqeuclidean")
        curves = (*RADIAL_SHAPES[self.shape](squared), *RADIAL_BENDS[self.shape](squared))
        first, second, third = (curve.take(self.owners, 1).take(self.owners, 0) for curve in curves[1:])
        along = V @ scaled.T
        A = (along[np.arange(len(e)), self.owners][:, None] - along).take(self.owners, 1)
        linear, product = -2 * V @ V.T, 4 * A * A.T
        linear[:, :n] += 2 * A[:, :n]
        linear[:n] += 2 * A.T[:n]
        K, by_square, by_A = first * linear + second * product, second * linear + third * product, 4 * second * A.T
        K[:n, :n], by_square[:n, :n] = curves[0], curves[1]
        by_A[:, :n] += 2 * first[:, :n]
        self._partials = by_square, by_A, -2 * first
        return K

    def derivatives(self, alpha: np.ndarray, inverse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # A parameter changes the product of two vectors p and q in the metric by x(p)·y(q) + y(p)·x(q).
        (x, y), (vx, vy) = self._generators(self.Z[self.owners]), self._generators(self.V)
        by_square, by_A, by_C = self._partials

        def crossed(M: np.ndarray, a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
            """Without shears, x and y are the same."""
            return a * (M @ d) + b * (M @ c) if len(self.rows) else 2 * a * (M @ c)

        def rows(W: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            """Row sums of W times the change in K: through |Δ|² and C, and through A."""
            S, A, C = W * by_square, W * by_A, W * by_C
            even = 2 * (x * y * S.sum(axis=1, keepdims=True) - crossed(S, x, y, x, y) + S @ (x * y))
            return even + crossed(C, vx, vy, vx, vy), mixed * A.sum(axis=1, keepdims=True) - crossed(A, vx, vy, x, y)

        mixed, B = vx * y + vy * x, by_A.T * alpha
        through_B = B @ mixed - crossed(B, x, y, vx, vy)
        # K⁻¹ is symmetric, so B adds as much to the trace as A does.
        even, odd = rows(inverse)
        return np.add(*rows(alpha)) + through_B, (even + 2 * odd).sum(axis=0)


class SlopedFactorFamily(FactorFamily):
    """Factor atoms, P = Π Fᵢ. A slope along input i multiplies P by gᵢ = Fᵢ′ / Fᵢ, and two of them by hᵢ = Fᵢ″ / Fᵢ.

    A slope at the centre, which is the second argument, changes the sign.
    """

    def __init__(self, slopes: Slopes, Z: np.ndarray, shape: str) -> None:
        super().__init__(Z, shape)
        self.owners, _, V = slopes.readings(Z)
        self.rows, self.columns, self.V = slopes.rows, slopes.columns, V[len(Z) :]
        self.offsets, self.same = Z.T[:, :, None] - Z.T[:, None, :], self.columns[:, None] == self.columns

    def covariance(self, theta: np.ndarray) -> np.ndarray:
        n, plain = len(self.Z), super().covariance(theta)
        squares, gains = self.squares * self.rates**2, 2 * self.shares * self.rates**2 / (1 + self.values)
        second, third = RADIAL_BENDS[self.shape](squares)
        g, h = gains * self.slopes * self.offsets, gains * (self.slopes + 2 * second * squares)
        # The changes in log F, g and h: with the logarithm of the rate, then with that of the share.
        by_rate, by_share = g * self.offsets, self.values / (1 + self.values)
        dg = g * (2 - by_rate) + 2 * gains * second * squares * self.offsets
        dh = h * (2 - by_rate) + gains * squares * (6 * second + 4 * third * squares)
        self._changes = (by_rate, dg, dh), (by_share, g * (1 - by_share), h * (1 - by_share))
        self._product = (plain + 1 / self.total)[self.rows].take(self.owners, 1)
        first = self._read(g)
        self._other = np.hstack([np.ones((len(first), n)), first[:, n:].T])
        lower = first * self._other
        lower[:, n:] = np.where(self.same, -self._read(h)[:, n:], lower[:, n:])
        lower *= self._product
        self._K = np.block([[plain, lower[:, :n].T], [lower]])
        return self._K.copy()

    def _read(self, table: np.ndarray) -> np.ndarray:
        """For each slope and each observation, the entry of their two rows under the slope's input."""
        return table[self.columns, self.rows].take(self.owners, 1)

    def derivatives(self, alpha: np.ndarray, inverse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        n, K = len(self.Z), self._K.copy()
        members = 1.0 * (self.owners[:, None] == np.arange(n))
        K[:n, :n] += 1 / self.total
        pulls, weighted = K * alpha @ members, members.T @ (K * inverse) @ members
        moves, traces = [], []
        for dlog, dg, dh in self._changes:
            # The change through a slope's own factor. That through the other slope of a pair is its transpose.
            own = self._read(dg) * self._other
            own[:, n:] = np.where(self.same, self._read(dh)[:, n:] / -2, own[:, n:])
            own *= self._product
            move = np.einsum("iar,ar->ai", dlog[:, self.owners], pulls) + (own.T * alpha[n:]) @ self.V
            move[n:] += self.V * (own @ alpha)[:, None]
            moves.append(move)
            traces.append(dlog.reshape(len(dlog), -1) @ weighted.ravel() + 2 * (own * inverse[n:]).sum(axis=1) @ self.V)
        loss = (self.shares / (1 + self.shares)).ravel() * (1 + 1 / self.total)
        moves[1] -= np.outer(self._K @ alpha, loss)
        return np.hstack(moves), np.concatenate([traces[0], traces[1] - loss * np.vdot(self._K, inverse)])
