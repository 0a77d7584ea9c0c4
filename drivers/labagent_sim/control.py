"""What a simulated device lets a campaign set."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

Values = Mapping[str, Any]


@dataclass(frozen=True)
class Range:
    """A number between two bounds; a whole number if the bounds are."""

    low: float
    high: float
    stock: float
    group: str | None = None

    def accept(self, value: float) -> float:
        """The value in force after a write: like a kernel node, it clamps without complaint."""
        clamped = min(max(value, self.low), self.high)
        return round(clamped) if isinstance(self.low, int) else float(clamped)


@dataclass(frozen=True)
class Table:
    """One of a table of frequencies."""

    values: tuple[int, ...]
    stock: int
    group: str | None = None

    def accept(self, value: float) -> int:
        """The value in force after a write: the nearest entry."""
        return min(self.values, key=lambda entry: abs(entry - value))


Control = Range | Table


def stock_of(controls: Mapping[str, Control]) -> dict[str, Any]:
    return {name: control.stock for name, control in controls.items()}
