"""Placing a campaign's settings and cases among a law's inputs."""

from collections.abc import Sequence

import numpy as np

from labagent.errors import InputError, suggest
from labagent.knob import Floats
from labagent.law.belief import Places
from labagent.law.law import Law
from labagent.problem import Problem
from labagent.schema import within
from labagent.space import Setting, Space
from labagent.surrogates.base import Indices


class Placement:
    """The campaign may have other ranges and further conditions, and may leave numeric conditions unstated."""

    def __init__(self, law: Law, problem: Problem) -> None:
        _check(law, problem)
        self._law, self._space = law, problem.space
        self.axes = Space(law.knobs | law.conditions)
        self.unstated = [self.axes.column[name] for name in law.conditions if name not in problem.conditions]
        cases = [case.conditions for case in problem.cases]
        self._conditions = np.array(
            [
                [each.to_unit(case[name]) if name in case else 0.5 for name, each in law.conditions.items()]
                for case in cases
            ]
        ).reshape(len(cases), -1)
        own = Space(problem.conditions)
        self._case_features = own.features(own.encode(cases)) if len(cases) > 1 else np.zeros((1, 0))
        self.feature_count = (
            self._space.features(np.zeros((1, len(self._space)))).shape[1] + self._case_features.shape[1]
        )

    def places(self, points: Floats, cases: Indices) -> Places:
        """For each of the campaign's points, in that row's case."""
        values = self._space.columns(points, list(self._law.knobs))
        knobs = np.column_stack([knob.to_unit(values[name]) for name, knob in self._law.knobs.items()])
        return Places(
            np.hstack([knobs.clip(0, 1), self._conditions[cases]]),
            np.hstack([self._space.features(points), self._case_features[cases]]),
        )

    def nearest(self, settings: Sequence[Setting]) -> Floats:
        """The campaign's points that are nearest to a law's settings. They may break its rules."""
        return self._space.snap(np.nan_to_num(self._space.encode(settings), nan=0.5))


def _check(law: Law, problem: Problem) -> None:
    if law.file.target == problem.goal.objective.text and law.file.minimize != problem.goal.minimize:
        trained = "minimize" if law.file.minimize else "maximize"
        raise InputError(f"the law was trained to {trained} '{law.file.target}', and the goal is the opposite")
    for name in sorted(problem.knobs.keys() - law.knobs.keys()):
        raise InputError(f"the law has no knob '{name}'; {suggest(name, law.knobs)}")
    for name in sorted(law.knobs.keys() - problem.knobs.keys()):
        raise InputError(f"the law sets '{name}'; add it to [knobs], with one value if it is not to change")
    for name, knob in law.knobs.items():
        own = problem.knobs[name]
        if "unordered" in (knob.kind, own.kind) and (own.values is None or not all(map(knob.__contains__, own.values))):
            raise InputError(f"knobs.{name}: the law knows only these values of it: {law.menu.levels[name]!r:.200}")
    for sensor in law.sensors:
        if sensor.name in problem.conditions:
            with within(f"conditions.{sensor.name}"):
                for case in problem.cases:
                    sensor.read(case.conditions[sensor.name])
        elif sensor.labels:
            raise InputError(f"the law needs to know '{sensor.name}'; add it to [conditions]")
