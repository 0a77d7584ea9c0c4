"""How much training a data set is worth. With few rows, the surrogate's errors dwarf what more would gain."""

import math
from dataclasses import dataclass
from typing import Self

ROWS_FOR_FULL_EFFORT = 40_000
ROWS_FOR_ONE_NETWORK = 2_500  # and four times as many for two
MOST_NETWORKS = 16
MOST_UNKNOWN_WEIGHT = 2.5


@dataclass(frozen=True)
class Effort:
    search: float
    """As a share of the full work: for fixed settings, for judging, and for the policies of all parts together."""
    parts: float
    """For each network of single parts."""
    networks: int
    """How many of those the parts are dealt among."""
    unknown_weight: float
    """Of the cases that leave conditions out. They are harder, and get what the others have no use for."""

    @classmethod
    def of(cls, rows: int, parts: int, has_conditions: bool, scale: float) -> Self:
        share = min(rows / ROWS_FOR_FULL_EFFORT, 1) ** 0.3 if has_conditions else 1
        return cls(
            search=scale * share * min(MOST_NETWORKS / parts, 1) ** 0.7,
            parts=scale * min(2 * share, 1),
            networks=min(max(math.isqrt(rows // ROWS_FOR_ONE_NETWORK), 1), parts, MOST_NETWORKS),
            unknown_weight=min(1 / share, MOST_UNKNOWN_WEIGHT),
        )
