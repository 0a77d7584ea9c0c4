"""How a trained law fares: plain data for the terminal and the report.

Figures are the surrogate's predictions, in the target's own units and sign, with unknown conditions at
their worst.
"""

from dataclasses import dataclass

from labagent.knob import Floats, Value
from labagent.space import Setting


@dataclass(frozen=True)
class Contest:
    """Three ways to choose a setting, each averaged over the same random cases."""

    subject: str
    """Such as "part 3", "mean of parts" or "worst of parts"."""
    law: float
    monte_carlo: float
    fixed: float
    """The one setting that is best on average for this subject."""


@dataclass(frozen=True)
class Margin:
    """One part with the fixed setting that ships, in the conditions that suit it least."""

    part: str
    worst: float
    margin: float | None
    """How far `worst` is on the good side of the specification, if there is one."""
    conditions: Setting


@dataclass(frozen=True)
class ConditionMap:
    """One part over a grid of two conditions. Grids are indexed [y][x]; with one condition they have one row."""

    part: str
    x_name: str
    x: list[Value]
    y_name: str | None
    y: list[Value]
    held: Setting
    """The other known conditions."""
    law: Floats
    monte_carlo: Floats
    fixed: Floats
    knobs: dict[str, list[list[Value]]]
    """The law's answer."""


@dataclass(frozen=True)
class Training:
    target: str
    minimize: bool
    model: str
    rows: int
    unknown: list[str]
    across: str
    """How parts combine when none is named: "mean" or "worst"."""
    set_aside: dict[str, str]
    """The parts left out of the answers for all parts, each with the reason."""
    contests: list[Contest]
    monte_carlo_samples: int
    fixed_setting: Setting
    """The one setting for all parts with the best worst case over the conditions."""
    spec: float | None
    margins: list[Margin]
    map: ConditionMap | None
    """None if no condition is known."""
    seconds: float
