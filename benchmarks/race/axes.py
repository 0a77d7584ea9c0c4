"""Knobs as the peers see them: each on the scale that suits a general-purpose optimizer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

MOST_LEVELS = 32  # Optuna's GP crawls on wider integers, so those are floats that we round


@dataclass(frozen=True)
class Listed:
    """A knob with few values, addressed by index."""

    values: Sequence[Any]

    @property
    def top(self) -> float:
        return len(self.values) - 1

    @property
    def is_ordered(self) -> bool:
        return not isinstance(self.values[0], str | bool)

    def value(self, position: float) -> Any:
        return self.values[round(position)]

    def position(self, value: Any) -> float:
        return self.values.index(value)


@dataclass(frozen=True)
class Span:
    """A range, addressed from 0 to 1."""

    low: float
    high: float
    log: bool
    step: float | None
    top: float = 1.0

    def value(self, position: float) -> float:
        low, high = self.low, self.high
        value = low * (high / low) ** position if self.log else low + (high - low) * position
        if self.step:
            value = low + self.step * round((value - low) / self.step)
        return min(max(value, low), high)

    def position(self, value: Any) -> float:
        low, high = self.low, self.high
        position: float = math.log(value / low, high / low) if self.log else (value - low) / (high - low)
        return min(max(position, 0.0), 1.0)


Axis = Listed | Span


def axis(knob: Mapping[str, Any]) -> Axis:
    """The axis for one entry of a campaign's `[knobs]`."""
    if "values" in knob:
        return Listed(knob["values"])
    low, high = knob["low"], knob["high"]
    step = knob.get("step", 1 if isinstance(low, int) else None)
    if step and (levels := round((high - low) / step) + 1) <= MOST_LEVELS:
        return Listed([low + step * level for level in range(levels)])
    return Span(low, high, knob.get("log", False), step)
