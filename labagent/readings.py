"""Deciding whether a run's readings can be believed."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from labagent.errors import InputError, suggest
from labagent.expression import Expression
from labagent.goal import Limit
from labagent.problem import Metric, Problem
from labagent.run import Metrics, Run

_UNDECLARED = Metric()


class UnreadMetric(InputError):
    """The goal names a metric that no case reads."""


@dataclass(frozen=True)
class Doubt:
    why: str
    blames_setting: bool = False


class Readings:
    """Metrics may differ by case, so what a case must read is learned from its earlier runs."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._expected: dict[int, set[str]] = defaultdict(set)
        self._cases_read: set[int] = set()

    def observe(self, run: Run) -> None:
        if run.status == "ok":
            self._expected[run.case] |= self._problem.goal_metrics & run.metrics.keys()
            self._cases_read.add(run.case)

    def check(self, run: Run, told: Mapping[str, Any]) -> tuple[Metrics, Doubt | None]:
        """The believable readings, and what is wrong with the rest if any of those matter."""
        if not isinstance(told, Mapping):
            raise InputError(f"metrics should be a dict of names and numbers, not {told!r:.60}")
        metrics: Metrics = {}
        doubts = []
        for name in (*told, *sorted(self._expected[run.case] - told.keys())):
            declared = self._problem.metrics.get(name, _UNDECLARED)
            reading = self._number(name, told.get(name))
            if declared.believable(reading):
                metrics[str(name)] = reading
            elif name in self._problem.goal_metrics or name in self._problem.metrics:
                shown = f"{reading:g}" if math.isfinite(reading) else "an overload or no number"
                seen = f"read {shown}, which is not believable" if name in told else "was not read"
                doubts.append(Doubt(f"{name} {seen}", declared.invalid == "bad-setting"))
        if doubts:
            return metrics, max(doubts, key=lambda doubt: doubt.blames_setting)
        if not told and self._problem.goal_metrics:
            return metrics, Doubt("nothing was read")
        if run.case not in self._cases_read and len(self._cases_read) + 1 == len(self._problem.cases):
            self.refuse_unread(metrics)
        return metrics, None

    def refuse_unread(self, latest: Metrics) -> None:
        """Once every case has been read, each part of the goal must apply in one of them."""
        goal, cases = self._problem.goal, [*self._expected.values(), set(latest)]
        parts: list[Expression | Limit] = [goal.objective, *goal.limits]
        for part in parts:
            needed = self._problem.metrics_in(part.names)
            for name in sorted(needed.difference(*cases)):
                raise UnreadMetric(f"goal: no metric '{name}' was read; {suggest(name, latest)}")
            if not any(needed <= read for read in cases):
                raise UnreadMetric(f"goal: no one case reads all the metrics of '{part.text}'; split it by case")

    def _number(self, name: str, reading: Any) -> float:
        try:
            return math.nan if reading is None else float(reading)
        except (TypeError, ValueError, OverflowError):
            if name in self._problem.goal_metrics:
                raise InputError(f"metric '{name}' should be a number, not {reading!r:.60}") from None
            return math.nan
