"""The share of a design's copies that meet every limit as built, as plain data and in words."""

import math
from dataclasses import dataclass, field
from typing import Any

MOST_NAMED = 4
# A limit or a variable with less of the blame than this is not named.
LEAST_BLAME = 0.02
# A reliability is not confirmed while the interval allows so many times as many failures.
UNCONFIRMED = 3


@dataclass(frozen=True)
class Yield:
    """The estimated share of a design's copies that pass: they give a result that meets all inequalities.

    Attributes
    ----------
    design : the nominal values, by name
    run : the number of the design's run; None if it has not been run
    share : the yield, from 0 to 1
    low, high : its 95% interval, which includes the models' own error
    limits : for each limit, the share of the copies that break it; the largest first
    failing : the share of the copies that give no result
    variables : each variable's part of the scatter in the limits that are broken; these sum to 1
    unvaried : the fixed parameters that no run has varied. Their effect is unknown, so the interval is 0 to 1.
    reliability : the yield that was asked for, if any
    reached : whether the design is judged to reach it
    """

    design: dict[str, Any]
    run: int | None
    share: float
    low: float
    high: float
    limits: dict[str, float] = field(default_factory=dict)
    failing: float = 0.0
    variables: dict[str, float] = field(default_factory=dict)
    unvaried: list[str] = field(default_factory=list)
    reliability: float | None = None
    reached: bool | None = None

    @property
    def stored(self) -> dict[str, Any]:
        """Without the design, which its run holds."""
        return {name: value for name, value in vars(self).items() if name != "design"}

    @property
    def figure(self) -> str:
        return f"{percent(self.share)} (95% interval {percent(self.low)} to {percent(self.high)})"

    @property
    def broken(self) -> dict[str, float]:
        """The limits that matter, and failures as one of them."""
        shares = self.limits | {"runs that fail": self.failing}
        least = max(LEAST_BLAME * (1 - self.share), 1e-9)
        return {name: shares[name] for name in sorted(shares, key=lambda n: -shares[n]) if shares[name] > least}

    @property
    def _verdict(self) -> str:
        assert self.reliability is not None
        asked = f"the reliability of {100 * self.reliability:.10g}%"
        if self.reached and 1 - self.low > UNCONFIRMED * (1 - self.reliability):
            return (
                f"It may keep {asked}, but the interval is too wide to confirm that. `sbo yield --runs 20` narrows it."
            )
        return f"It {'keeps' if self.reached else 'misses'} {asked}."

    def sentence(self, front: bool = False) -> str:
        """For the result of a study; on a `front`, for its design with the least yield."""
        subject = f"run {self.run}" + ", the least on the front," * front
        if self.unvaried:
            text = f"The yield is not known yet, since no run has varied {', '.join(self.unvaried[:MOST_NAMED])}."
            text += " `sbo yield --runs 10` does."
        else:
            text = f"As built, {subject} has an estimated yield of {self.figure}."
            text += " The yield comes from models of the runs; the other figures were simulated."
        if self.reliability is None:
            return text
        asked = f"the reliability of {100 * self.reliability:.10g}%"
        return f"{text} {self._verdict}" if self.reached else f"No design is known to reach {asked}. {text}"

    def __str__(self) -> str:
        subject = "this design" if self.run is None else f"run {self.run}"
        lines = [f"The estimated yield of {subject} is {self.figure}."]
        if self.unvaried:
            lines.append(f"That leaves out the scatter of {', '.join(self.unvaried)}, which no run has varied.")
        if self.reliability is not None:
            lines.append(self._verdict)
        blamed = {name: share for name, share in self.variables.items() if share >= LEAST_BLAME and self.broken}
        for title, shares in (("Share of the copies that break each limit:", self.broken), ("To blame:", blamed)):
            width = max(map(len, map(str, shares)), default=0)
            lines += ["", title] * bool(shares)
            lines += [f"  {name!s:{width}}  {percent(share)}" for name, share in shares.items()]
        return "\n".join(lines)


def percent(share: float) -> str:
    """With two digits of the share or of its complement, whichever is less."""
    least = min(share, 1 - share)
    if least < 1e-9:
        return f"{100 * share:.0f}%"
    return f"{100 * share:.{max(1, -1 - math.floor(math.log10(least)))}f}%"
