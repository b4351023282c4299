"""Which of the fidelities that a user's rows are labelled with is the true one."""

import re
from collections.abc import Sequence

from sbo.core.wording import did_you_mean

# More values than this are a quantity, which a model takes as an input.
MOST_LEVELS = 10
# From the lowest to the highest.
WORDS = [
    "coarse|low?|lf|lofi|cheap|rough|false",
    "medium|med|mid|middle|mf",
    "fine|hi(?:gh)?|hf|hifi|exact|full",
    "true|",
]


def true_level(levels: Sequence[str], named: str | None = None, remedy: str = "true_fidelity") -> str:
    """The one that is named; else the highest number, or the highest of words such as coarse, medium and fine."""
    if len(levels) > MOST_LEVELS:
        raise ValueError(f"there are {len(levels):,} fidelities; the limit is {MOST_LEVELS}. Make them an input")
    if named is not None:
        if named not in levels:
            hint = (close := did_you_mean(named, levels)) and f" ({close})"
            raise ValueError(f"no row has the true fidelity {named!r}{hint}; the fidelities are {list(levels)}")
        return named
    if are_numbers(levels):
        return max(levels, key=float)
    ranks = {level: _rank(level) for level in levels}
    top = max(-1 if rank is None else rank for rank in ranks.values())
    unknown = [level for level, rank in ranks.items() if rank is None]
    found = [level for level, rank in ranks.items() if rank == top and (rank == len(WORDS) - 1 or not unknown)]
    found = unknown if top <= 0 else found
    if len(found) != 1:
        raise ValueError(f"it is not plain which of the fidelities {list(levels)} is the true one; name it ({remedy})")
    return found[0]


def are_numbers(levels: Sequence[str]) -> bool:
    return all(re.fullmatch(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?", level) for level in levels)


def _rank(level: str) -> int | None:
    word = re.sub(r"[\W_]+|fidelity|mesh|grid|model", "", level.casefold()) or level
    return next((rank for rank, words in enumerate(WORDS) if re.fullmatch(words, word)), None)
