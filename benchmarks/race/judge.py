"""Applies a course's goal to readings, for the peers and for the score."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.race.course import Course, Metrics, Setting
from labagent.goal import goal_values
from labagent.problem import Problem


@dataclass(frozen=True)
class Outcome:
    cost: float  # the objective, negated if it is to be maximized
    excesses: tuple[float, ...]  # how far past each limit the worst case is, as a fraction; it holds at <= 0


class Judge:
    def __init__(self, course: Course) -> None:
        self.course = course
        self.problem = Problem(course.problem)
        self.goal = self.problem.goal
        self.cases = [case.conditions for case in self.problem.cases]
        self.stock = self.problem.declared_stock  # empty if stock is not a point of the space
        self.true_stock = [course.truth(self.stock, case) for case in self.cases]
        self._truths: dict[object, Outcome | None] = {}

    def outcome(self, readings: Sequence[Metrics], stock: Sequence[Metrics | None]) -> Outcome:
        """From one reading of a setting and one of stock in each case."""
        cases = [goal_values(*each) for each in zip(readings, stock, self.cases, strict=True)]
        weights = [case.weight for case in self.problem.cases]
        cost = self.goal.combine([self.goal.loss(values) for values in cases], weights)
        excesses = (
            max(float(-limit.margin(values) / (abs(limit.large(values)) or 1)) for values in cases)
            for limit in self.goal.limits
        )
        return Outcome(float(cost), tuple(excesses))

    def truth(self, setting: Setting) -> Outcome | None:
        """None if the setting fails in any case."""
        key = self.problem.space.key(setting)
        if key not in self._truths:
            readings = [metrics for case in self.cases if (metrics := self.course.truth(setting, case))]
            works = len(readings) == len(self.cases)
            self._truths[key] = self.outcome(readings, self.true_stock) if works else None
        return self._truths[key]
