"""A course is one problem to race on: what the tuner is told, what it measures, and the truth."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

Setting = Mapping[str, Any]
Metrics = Mapping[str, float]


@dataclass(frozen=True)
class Course:
    problem: dict[str, Any]  # the keys of a campaign file
    measure: Callable[[Setting, Setting], Metrics | None]  # knobs, conditions; None is a failed setting
    truth: Callable[[Setting, Setting], Metrics | None]  # the same without noise or drift
    limit_noise: float = 0.0  # the relative standard deviation of one reading that a limit applies to
