"""The runs that cut a model's error most, for a study whose aim is the model."""

import numpy as np

from sbo.search import settings
from sbo.search.designs import sobol, unseen
from sbo.search.domain import Domain
from sbo.search.doubt import Doubt
from sbo.search.repair import admissible
from sbo.search.situation import Situation, Turn


def propose(situation: Situation, turn: Turn) -> np.ndarray:
    """The rest of the batch: each design is the best once those before it, and the runs under way, are back."""
    landscape, runs, random = situation.landscape, situation.runs, turn.random
    least = max(situation.task.initial_size(situation.space) // 2, settings.LEAST_MODELLED)
    room = settings.MOST_MODELLED - runs.succeeded.sum() - len(turn.pending)
    if runs.succeeded.sum() < least or room <= 0 or not landscape.d:
        return turn.nothing
    domain, taken, awaited = Domain(landscape, random), turn.taken, landscape.inputs(turn.pending)
    doubts, weights = _doubts(situation, domain, random)
    for _ in range(min(situation.width - len(turn.pending), room) if doubts else 0):
        doubts = [doubt.after(awaited) for doubt in doubts]
        if not len(best := _best(doubts, weights, domain, taken, random)):
            break
        taken, awaited = np.vstack([taken, best]), domain.inputs_at(best)
    return taken[len(turn.taken) :]


def _doubts(situation: Situation, domain: Domain, random: np.random.Generator) -> tuple[list[Doubt], np.ndarray]:
    """Those of the outputs that vary, and their weights: alike, but for outputs that are accurate enough already."""
    accuracy, doubts, weights = situation.task.accuracy, list[Doubt](), []
    assert accuracy
    results = list(accuracy.results(situation.runs).items())
    for index in random.permutation(len(results)):
        name, y = results[index]
        rows = np.flatnonzero(np.isfinite(y))
        if len(doubts) < settings.MOST_DOUBTS and len(rows) >= settings.LEAST_MODELLED and np.ptp(y[rows]):
            doubts.append(Doubt.of(situation.landscape.inputs_of(rows), y[rows], domain, random))
            limit, spread = accuracy.limit(name, y[rows].std()), y[rows].std()
            ample = settings.AMPLE_SHARE_OF_LIMIT * limit if limit else settings.AMPLE_ERROR * spread
            weights.append((doubts[-1].error / np.hypot(doubts[-1].error, ample)) ** 2)
    return doubts, np.array(weights)


def _best(
    doubts: list[Doubt], weights: np.ndarray, domain: Domain, taken: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """A row of X, or none: from even candidates and the most doubtful places, improved by a short evolution."""
    space, cheap = domain.landscape.space, domain.landscape.task.cheap

    def gains(X: np.ndarray) -> np.ndarray:
        inputs = domain.inputs_at(X)
        cut = weights @ np.array([doubt.gain(inputs) for doubt in doubts])
        return cut * domain.chance(inputs) ** settings.FAILURE_AVERSION

    def designs(U: np.ndarray) -> np.ndarray:
        return unseen(admissible(cheap, space, space.from_unit(U.clip(0, 1))), taken)

    count = settings.DOUBT_BROOD
    places = space.to_unit(domain.X[random.choice(np.concatenate([doubt.sample for doubt in doubts]), 2 * count)])
    # Off the sample's own points, whose gain is flattered by the doubt that they take from themselves.
    near = designs(places + settings.DOUBT_JITTER * random.standard_normal(places.shape))
    X = np.vstack([near, unseen(random.permutation(domain.X)[:count], taken)])
    if not len(X := X if len(X) else sobol(space, count, random, cheap, taken)):
        return X
    scores = gains(X)
    for _ in range(settings.DOUBT_GENERATIONS):
        leaders = np.argsort(-scores, kind="stable")[: settings.DOUBT_PARENTS]
        X, scores = X[leaders], scores[leaders]
        if len(young := designs(_bred(space.to_unit(X), count, random))):
            X, scores = np.vstack([X, young]), np.append(scores, gains(young))
    return X[[scores.argmax()]]


def _bred(parents: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    first, second = parents[random.integers(len(parents), size=(2, count))]
    shape: tuple[int, int] = (count, parents.shape[1])
    young = np.where(random.random(shape) < 0.5, first, second)
    moved = random.random(shape) < max(settings.MUTATED_SHARE, 1.5 / shape[1])
    return young + moved * settings.MUTATION * random.standard_normal(shape)
