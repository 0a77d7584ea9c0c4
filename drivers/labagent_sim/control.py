"""What a simulated device lets a campaign set."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from labagent.errors import suggest
from labagent.knob import is_number

Values = Mapping[str, Any]


@dataclass(frozen=True)
class Range:
    """A number between two bounds; a whole number if the bounds are."""

    low: float
    high: float
    stock: float
    group: str | None = None

    def accept(self, value: Any) -> float:
        """The value in force after a write: like a kernel node, it clamps without complaint."""
        clamped: float = min(max(value, self.low), self.high)
        return round(clamped) if isinstance(self.low, int) else float(clamped)


@dataclass(frozen=True)
class Frequency:
    """One of a table of frequencies."""

    values: tuple[int, ...]
    stock: int
    group: str | None = None

    def accept(self, value: Any) -> int:
        """The value in force after a write: the nearest entry."""
        return min(self.values, key=lambda entry: abs(entry - value))


@dataclass(frozen=True)
class Choice:
    """One of several names."""

    values: tuple[str, ...]
    stock: str

    def accept(self, value: Any) -> str:
        return str(value)


Control = Range | Frequency | Choice


def objection(control: Control, value: Any) -> str | None:
    """Why the control cannot take this value at all, if it cannot."""
    if not isinstance(control, Choice):
        return None if is_number(value) else f"{value!r} should be a number"
    return None if value in control.values else f"{value!r} is unknown; {suggest(str(value), control.values)}"


def stock_of(controls: Mapping[str, Control]) -> dict[str, Any]:
    return {name: control.stock for name, control in controls.items()}
