"""The search under a reliability: an ordinary one, on limits that are moved in by their back-off."""

from copy import copy
from functools import cached_property

import moocore
import numpy as np
from scipy.spatial.distance import cdist

from sbo.core.cheap import FAR
from sbo.search import settings
from sbo.search.geometry import coordinates
from sbo.search.landscape import Landscape
from sbo.search.models import Models
from sbo.search.smoothing import smoothed
from sbo.search.tolerances.as_built import AsBuilt
from sbo.search.tolerances.backoff import Backoff, Verdict


class Reliable:
    """Judges runs by the back-off of the nearest anchor. Whichever run leads becomes an anchor, until one stays ahead.

    `landscape` holds finished runs only, and `anchors` are by its rows.
    """

    _latest: "Reliable | None" = None

    def __init__(self, landscape: Landscape) -> None:
        self.landscape, self.as_built = landscape, AsBuilt(landscape.task, landscape.runs)
        self.anchors: dict[int, Backoff] = {}
        self._Y, self._rows = smoothed(landscape, 0.0), np.flatnonzero(landscape.usable & landscape.admissible)
        self._G = self.as_built.measured(self._Y)
        self._anchor_leaders()

    @cached_property
    def confirmed(self) -> "Reliable":
        """The same without the leaders whose scatter is still unknown, if that leaves a reliable run.

        A long step may look reliable before any run has been near it. It can lead the search, but is a poor result.
        """
        rest = copy(self)
        rest.anchors = dict(self.anchors)
        for _ in range(settings.CONFIRMING_ROUNDS * self.as_built.has_models):
            if not rest.keeps(leaders := rest.leaders()).all():
                break
            if not (doubtful := [row for row in leaders.tolist() if not rest.anchors[row].is_confirmed]):
                return rest
            if not len(rows := np.setdiff1d(rest._rows, doubtful)):
                break
            rest._rows = rows
            rest._anchor_leaders()
        return self

    def _anchor_leaders(self) -> None:
        landscape, reliability = self.landscape, self.landscape.runs.description.reliability
        assert reliability
        feasible, trials = self._rows[landscape.runs.feasible[self._rows]], settings.FAR_ANCHORS
        while self.as_built.has_models:
            new = np.setdiff1d(leaders := self.leaders(), list(self.anchors))
            if not len(new) and trials and not self.keeps(leaders).any():
                # Far from a steep limit, as a flag is, its back-off says nothing.
                new, trials = np.setdiff1d(feasible, list(self.anchors)), trials - 1
            if not len(new):
                break
            # Of several, the design about which least is known.
            row = int(new[self._distances(landscape.U[new]).min(axis=1, initial=np.inf).argmax()])
            limits = self.as_built.about(landscape.runs.X[row])
            self.anchors[row] = Backoff.about(limits, self._G[row], reliability)

    @classmethod
    def of(cls, landscape: Landscape) -> "Reliable":
        """The choice of the result and the next proposal both ask, for the same runs."""
        if landscape.task.reliable:
            return landscape.task.reliable  # type: ignore[no-any-return]
        runs, task, latest = landscape.runs[~landscape.runs.pending], landscape.task, cls._latest
        if latest is not None and latest.landscape.task is task:
            before = latest.landscape.runs
            same = before.description == runs.description and np.array_equal(before.X, runs.X)
            if same and np.array_equal(before.Y, runs.Y, equal_nan=True):
                return latest
        cls._latest = latest = cls(Landscape(runs, task))
        return latest

    def judged(self, U: np.ndarray, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Runs' goals with the limits backed off, and their violation."""
        goals, Y, columns = self.landscape.goals, Y.copy(), self.as_built.columns
        Y[:, columns] = self.as_built.measured(Y)
        backoff, hazard, _ = self.verdict(U, np.nan_to_num(Y[:, columns]), list(self.anchors))
        Y[:, columns] += backoff
        return Y, goals.violation(goals.constraints(Y)) + settings.HAZARD_VIOLATION * np.maximum(hazard, 0)

    def leaders(self) -> np.ndarray:
        """The best reliable run, or the front of them; else the one that is nearest to being so."""
        rows, n_obj = self._rows, self.landscape.goals.n_obj
        Y, violation = (part[rows] for part in self.judged(self.landscape.U, self._Y))
        if n_obj > 1 and (kept := violation == 0).any():
            return rows[kept][moocore.is_nondominated(Y[kept, :n_obj])]
        if violation.all() and (feasible := self.landscape.runs.feasible[rows]).any():
            rows, Y = rows[feasible], Y[feasible]
            violation = self.verdict(self.landscape.U[rows], self._G[rows], list(self.anchors)).lack
        return rows[np.lexsort((Y[:, 0], violation))[:1]]

    def keeps(self, rows: np.ndarray) -> np.ndarray:
        """Whether each of these anchors reaches the reliability."""
        return np.asarray(self.judged(self.landscape.U, self._Y)[1][rows] == 0)

    def verdict(self, U: np.ndarray, G: np.ndarray, anchors: list[int]) -> Verdict:
        """That of the nearest of these anchors."""
        verdict = Verdict(np.zeros(G.shape), *np.full((2, len(U)), -np.inf))
        nearest = self._distances(U, anchors).argmin(axis=1) if anchors else np.zeros(0, int)
        for place in np.unique(nearest):
            own = nearest == place
            for whole, part in zip(verdict, self.anchors[anchors[place]](U[own], G[own]), strict=True):
                whole[own] = part
        return verdict

    def guiding(self, u: np.ndarray) -> list[int]:
        """The anchors for a step about u. One alone keeps the limits smooth, but a front needs them all."""
        anchors = list(self.anchors)
        if self.landscape.goals.n_obj > 1 or not anchors:
            return anchors
        return [anchors[self._distances(u[None]).argmin()]]

    def _distances(self, U: np.ndarray, anchors: list[int] | None = None) -> np.ndarray:
        rows = np.array(list(self.anchors) if anchors is None else anchors, int)
        return np.asarray(cdist(coordinates(self.landscape.space, U), self.landscape.P[rows]))


class Reserve:
    """The back-off of a step about u, as `Models.reserve` takes it.

    Steps aim a little further in than runs are judged, so that a slight change in the models does not undo them.
    """

    def __init__(self, reliable: Reliable, u: np.ndarray) -> None:
        self._reliable, self._anchors, self._columns = reliable, reliable.guiding(u), reliable.as_built.columns
        own = [reliable.anchors[row] for row in self._anchors]
        self._has_hazard = any(backoff.has_hazard for backoff in own)
        # Only limits that share the risk with others need to be predicted for their back-off.
        crowded = [limit for backoff in own if len(backoff.near) > 1 or backoff.has_hazard for limit in backoff.near]
        self._crowded = self._columns[np.isin(np.arange(len(self._columns)), crowded)]

    def backoff(self, models: Models, U: np.ndarray) -> np.ndarray:
        backoff = np.zeros((len(U), models.n_goals))
        backoff[:, self._columns] = settings.STEP_BACKOFF * self._verdict(models, U).backoff
        return backoff

    def hazard(self, models: Models, U: np.ndarray) -> np.ndarray:
        if not self._has_hazard:
            return U[:, :0]
        return np.maximum(settings.HAZARD_STEEPNESS * self._verdict(models, U).hazard, -FAR)[:, None]

    def _verdict(self, models: Models, U: np.ndarray) -> Verdict:
        G = np.nan_to_num(models.mean(U, self._crowded)[:, self._columns], neginf=0)
        return self._reliable.verdict(U, G, self._anchors)
