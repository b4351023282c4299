"""What stored runs are worth after a change to the solver. Only the user can say."""

from enum import StrEnum


class OldRuns(StrEnum):
    # They still hold.
    KEEP = "keep"
    # They show the search where to look, and are never the result.
    GUIDE = "guide"
