"""Deciding whether a run's readings can be believed."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from labagent.baseline import Baseline
from labagent.errors import InputError, suggest
from labagent.expression import Expression
from labagent.goal import Limit, goal_values
from labagent.knob import Value
from labagent.problem import Metric, Problem
from labagent.run import Metrics, Run
from labagent.schema import plain
from labagent.space import Setting

_UNDECLARED = Metric()


class UnreadMetric(InputError):
    """The goal names a metric that no case reads."""


@dataclass(frozen=True)
class _Doubt:
    why: str
    blames_setting: bool = False


class Readings:
    """Metrics may differ by case, so what a case must read is learned from its earlier runs."""

    def __init__(self, problem: Problem, baseline: Baseline) -> None:
        self._problem, self._baseline = problem, baseline
        self._expected: dict[int, set[str]] = defaultdict(set)
        self._cases_read: set[int] = set()

    def observe(self, run: Run) -> None:
        if run.status == "ok":
            self._expected[run.case] |= self._problem.goal_metrics & run.metrics.keys()
            self._cases_read.add(run.case)

    def judge(self, run: Run, told: Mapping[str, Any], applied: Mapping[str, Any]) -> Run:
        """The run with its readings: ok, failed, or still pending if the bench is not to be believed."""
        if not hasattr(told, "keys"):
            raise InputError(f"metrics should be a dict of names and numbers, not {told!r:.60}")
        metrics, doubt = self._believed(run, dict(told))
        if doubt and not doubt.blames_setting:
            return replace(run, why=doubt.why)
        goal, why = self._problem.goal, doubt.why if doubt else ""
        run = replace(run, metrics=metrics, applied=_not_as_asked(run, applied))
        stock = metrics if run.is_stock else self._baseline.stock(run.bench, run.case)
        if not why and not goal.has_value(values := goal_values(metrics, stock, run.setting, run.conditions)):
            self._refuse_boundless(run, values)
            if goal.needs_stock or not run.is_stock:
                why = "the goal has no finite value for its readings"
        return replace(run, status="failed" if why else "ok", why=why)

    def _refuse_boundless(self, run: Run, values: Mapping[str, Any]) -> None:
        """To fail such a run would throw away the best settings."""
        if part := self._problem.goal.boundless_part(values):
            read = ", ".join(f"{name} = {value:g}" for name, value in run.metrics.items())
            raise InputError(
                f"goal: '{part}' is infinitely good for run {run.number}, which read {read:.200}. If that is true, "
                "bound the goal, as in log10(max(ber, 1e-12)), and go on in a new folder with warm_start naming "
                "this one. If not, give the metric a low or high under [metrics], and resume"
            )

    def _believed(self, run: Run, told: Mapping[str, Any]) -> tuple[Metrics, _Doubt | None]:
        """The believable readings, and what is wrong with the rest if any of those matter."""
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
                doubts.append(_Doubt(f"{name} {seen}", declared.invalid == "bad-setting"))
        if doubts:
            return metrics, max(doubts, key=lambda doubt: doubt.blames_setting)
        if not told and self._problem.goal_metrics:
            return metrics, _Doubt("nothing was read")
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


def _not_as_asked(run: Run, applied: Mapping[str, Any]) -> Setting:
    asked, changed = run.knobs | run.conditions, {}
    for name, value in applied.items():
        if name in asked and asked[name] != value:
            changed[name] = plain(value)
            if not isinstance(changed[name], Value) or value != value:
                raise InputError(f"applied: {name} should be a number, text or true/false, not {value!r:.60}")
    return changed
