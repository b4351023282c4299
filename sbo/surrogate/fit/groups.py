"""The rows that are held out together, since each would vouch for the others."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

# The rows to predict, and all of the rows to hold out for them.
Fold = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Groups:
    """One partition of n rows or, for a grid, one for each of its axes. No two partitions share a label.

    labels   (partitions, n)
    judging  (n,) the partition in whose group each row is predicted
    unseen   new designs, if they lie otherwise to the rows than a held-out row does to the rest
    caution  the factor on intervals that were scaled to hold the held-out rows
    fair     flags the rows whose errors count, if not all do
    """

    labels: np.ndarray
    judging: np.ndarray
    unseen: np.ndarray | None = None
    caution: float = 1.0
    fair: np.ndarray | None = None

    @classmethod
    def of(cls, labels: np.ndarray, unseen: np.ndarray | None = None, caution: float = 1.0) -> "Groups":
        return cls(np.unique(labels, return_inverse=True)[1][None], np.zeros(len(labels), int), unseen, caution)

    def __getitem__(self, rows: np.ndarray | slice) -> "Groups":
        return replace(
            self,
            labels=self.labels[:, rows],
            judging=self.judging[rows],
            fair=None if self.fair is None else self.fair[rows],
        )

    @cached_property
    def own(self) -> np.ndarray:
        return self.labels[self.judging, np.arange(len(self.judging))]

    @cached_property
    def weights(self) -> np.ndarray:
        """With a mean of one, and the same sum in each group."""
        shares = (1 if self.fair is None else self.fair + 1e-12) / np.bincount(self.own)[self.own]
        return shares / shares.mean()

    @cached_property
    def count(self) -> int:
        return len(np.unique(self.own))

    @property
    def are_single(self) -> bool:
        return len(self.labels) == 1 and self.count == len(self.own)

    def rms(self, errors: np.ndarray) -> np.ndarray:
        """Of the leading rows' errors, down the first axis, with each group counted once."""
        return np.sqrt(np.average(np.square(errors), axis=0, weights=self[: len(errors)].weights))

    def shared(self, rows: slice) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each group of several rows in which some of `rows` are predicted, and the places of those in the group."""
        wanted = np.zeros(len(self.own), bool)
        wanted[rows] = True
        for labels in self.labels:
            order, sizes = np.argsort(labels, kind="stable"), np.bincount(labels)
            ends, needed = np.cumsum(sizes), np.unique(labels[wanted & (labels == self.own)])
            for label in needed[sizes[needed] > 1]:
                members = order[ends[label] - sizes[label] : ends[label]]
                yield members, np.flatnonzero(wanted[members] & (self.own[members] == label))

    def folds(self, count: int, scored: int | None = None) -> list[Fold]:
        """Together they predict the first `scored` rows."""
        own = self.own[:scored]
        labels = own[np.sort(np.unique(own, return_index=True)[1])]
        # A fold takes few levels from any one axis of a grid.
        parts = (
            np.array_split(labels, count)
            if len(self.labels) == 1
            else [np.sort(labels)[k::count] for k in range(count)]
        )
        folds = [(np.isin(own, part), np.isin(self.labels, part).any(axis=0)) for part in parts if len(part)]
        # A sparse grid may have nothing but those levels.
        return [(np.flatnonzero(rows), np.flatnonzero(rows if (~held).sum() < 2 else held)) for rows, held in folds]
