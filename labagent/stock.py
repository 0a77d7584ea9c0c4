"""Whether stock works, and how it fares against the goal: the one answer that search and verdict share."""

import math
from collections import Counter

from labagent.baseline import Baseline
from labagent.errors import InputError
from labagent.goal import goal_values
from labagent.optimizers.base import Finalist
from labagent.problem import Problem
from labagent.run import Run
from labagent.space import Setting

TRIES = 3


class Stock:
    def __init__(self, problem: Problem, baseline: Baseline) -> None:
        self._problem, self._baseline = problem, baseline
        self.read: set[tuple[str, int]] = set()
        """The benches and cases where it has read well."""
        self.failures: dict[int, str] = {}
        """By case, why it failed there, if it has never worked there or has stopped working."""
        self._in_a_row: Counter[int] = Counter()
        self._bench_of: dict[int, str] = {}  # by case, the first on which it worked

    @property
    def setting(self) -> Setting | None:
        return self._baseline.setting

    def observe(self, run: Run) -> None:
        if run.is_stock and run.status == "ok":
            self.read.add((run.bench, run.case))
            self._bench_of.setdefault(run.case, run.bench)
            self._in_a_row[run.case] = 0
            self.failures.pop(run.case, None)
        elif run.is_stock and run.status == "failed":
            self._in_a_row[run.case] += 1
            if run.case not in self._bench_of or self._in_a_row[run.case] >= TRIES:
                self.failures[run.case] = run.why

    def run(self, number: int, case: int, bench: str) -> Run:
        if self.setting == {}:
            for name in sorted(self._problem.goal.objective.names & self._problem.knobs.keys()):
                raise InputError(f"goal: stock has no value for the knob '{name}'; give every knob a stock")
        return Run(number, self.setting or {}, self._problem.cases[case].conditions, case, "stock", True, bench)

    def complaint(self) -> str | None:
        for case, why in self.failures.items():
            return f"stock fails in case {self._problem.cases[case].name} ({why})"
        return None

    def objective(self) -> float | None:
        """By all its runs so far."""
        losses = {case: self._problem.goal.loss_if_read(self._values(case)) for case in sorted(self._bench_of)}
        finite = {case: loss for case, loss in losses.items() if loss is not None and math.isfinite(loss)}
        return self._problem.goal.sign * self._problem.combine(finite) if finite and not self.failures else None

    def is_acceptable(self) -> bool:
        """It works, and meets the limits."""
        goal, cases = self._problem.goal, map(self._values, self._bench_of)
        holds = (limit.holds(limit.margin(values)) for values in cases for limit in goal.limits_on(values))
        return bool(self._bench_of) and not self.failures and all(holds)

    def outdoes(self, finalist: Finalist) -> bool:
        """Whether stock looks like the better answer."""
        objective = self.objective()
        worse = objective is not None and self._problem.goal.sign * (finalist.objective - objective) > 0
        return (worse or not finalist.feasible) and self.is_acceptable()

    def _values(self, case: int) -> dict[str, object]:
        level = self._baseline.stock(self._bench_of[case], case)
        return goal_values(level, level, self.setting or {}, self._problem.cases[case].conditions)
