"""The `when` of a study's variables as plain data on a model's own inputs, so that files and exports carry it.

rule       ("all", *rules), ("any", *rules) or ("within", column, low, high), which is false of an inactive column
condition  (column, its resting code, the rule under which it is active); each follows those that its rule reads
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import add, mul
from typing import Any

Rule = tuple[Any, ...]
Condition = tuple[int, float, Rule]


def rest_inactive(
    conditions: Sequence[Condition], columns: Sequence[Any], equal: Callable[[Any, Any], Any], one: Any
) -> tuple[list[Any], list[Any]]:
    """The columns with what is inactive at rest, and 1 or 0 for whether each is active.

    It is arithmetic without branches, which serves arrays and the values of an export alike.
    """
    rested, active = list(columns), [one] * len(columns)

    def holds(rule: Rule) -> Any:
        if rule[0] == "within":
            _, column, low, high = rule
            return active[column] * equal(columns[column].clip(low, high), columns[column])
        parts = map(holds, rule[1:])
        return reduce(mul, parts, one) if rule[0] == "all" else reduce(add, parts, one * 0).clip(0, 1)

    for column, rest, rule in conditions:
        # The clip gives the result a name in C, where each use would otherwise repeat the whole rule.
        active[column] = holds(rule).clip(0, 1)
        rested[column] = active[column] * columns[column] + (one - active[column]) * rest
    return rested, active
