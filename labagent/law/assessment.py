"""Judging a law on its surrogate, against Monte Carlo search and against a single fixed setting."""

import time
from dataclasses import dataclass

import numpy as np

from labagent.knob import Floats, Value
from labagent.law.arena import Arena, Scenes, Subject, span_of
from labagent.law.findings import ConditionMap, Contest, Margin, Training
from labagent.law.law import ACROSS, Law
from labagent.law.search import all_unknown, evolve, monte_carlo
from labagent.space import Setting
from labagent.surrogates.base import Indices, Progress

MONTE_CARLO_SAMPLES = 10_000
CASES, SCENES = 24, 16
MAP_SIDE, MOST_MAPPED_LEVELS = 13, 21
FIXED_TRIES = 200_000


@dataclass
class Assessor:
    law: Law
    arena: Arena
    subjects: list[Subject]
    effort: float
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self._known = np.array([name in self.law.known for name in self.law.conditions], dtype=bool)
        self._sign = -1 if self.law.file.minimize else 1
        self._fixed: dict[Subject, Indices] = {}

    def findings(self, rows: int, spec: float | None, started: float, progress: Progress) -> Training:
        file = self.law.file
        return Training(
            target=file.target,
            minimize=file.minimize,
            model=file.model,
            rows=rows,
            unknown=file.unknown,
            across=file.across,
            set_aside=file.set_aside,
            contests=self._contests(progress),
            monte_carlo_samples=MONTE_CARLO_SAMPLES,
            fixed_setting=self.law(),
            spec=spec,
            margins=self._margins(spec),
            map=self._map(),
            seconds=time.monotonic() - started,
        )

    def _contests(self, progress: Progress) -> list[Contest]:
        count = max(round(CASES * min(self.effort, 1)), 4) if self.law.known else 1
        cases, contests = self.arena.cases(self.rng, count), list[Contest]()
        for subject in (distinct := dict.fromkeys(self.subjects)):
            progress(f"Judging the law for {subject.name}", len(contests) / len(distinct))
            self._fixed[subject] = self._best_on_average(subject, cases)
            contests.append(Contest(subject.name, *(float(each.mean()) for each in self._results(subject, cases))))
        return contests

    def _margins(self, spec: float | None) -> list[Margin]:
        fixed, margins = self.law.menu.choice(self.law())[None, None], []
        for number, name in enumerate(self.law.parts):
            scenes = all_unknown(self.arena, self.subjects[number], self.rng, 4096)
            merits = self.arena.merits(scenes, fixed).ravel()
            worst = self._sign * float(merits.min())
            margin = None if spec is None else self._sign * (worst - spec)
            margins.append(Margin(name, worst, margin, self._values(scenes.conditions[0, 0, merits.argmin()])))
        return margins

    def _map(self) -> ConditionMap | None:
        """The first sound part, over the last two known conditions."""
        if not self.law.known:
            return None
        subject, axes = self.subjects[self.subjects[-1].parts[0]], np.flatnonzero(self._known)[-2:]
        names, conditions = list(self.law.conditions), list(self.law.conditions.values())
        side = max(round(MAP_SIDE * min(self.effort, 1) ** 0.7), 3)
        spans = [
            span_of(each, side if axis in axes else 3)[:MOST_MAPPED_LEVELS] for axis, each in enumerate(conditions)
        ]
        middle = np.array([span[len(span) // 2] for span in spans])
        grids = np.meshgrid(*(spans[axis] for axis in axes))
        cases, shape = np.tile(middle, (grids[0].size, 1)), np.atleast_2d(grids[0]).shape
        cases[:, axes] = np.column_stack([grid.ravel() for grid in grids])
        x, *y = ([self.law.sensors[axis].value_at(unit) for unit in spans[axis]] for axis in axes)
        law, search, fixed = (result.reshape(shape) for result in self._results(subject, cases))
        answers = [self._answer(subject, case) for case in cases]
        return ConditionMap(
            part=self.law.parts[subject.parts[0]],
            x_name=names[axes[0]],
            x=x,
            y_name=names[axes[1]] if y else None,
            y=y[0] if y else [],
            held={name: value for name, value in self._values(middle).items() if name in self.law.known[:-2]},
            law=law,
            monte_carlo=search,
            fixed=fixed,
            knobs={
                name: np.array([answer[name] for answer in answers], dtype=object).reshape(shape).tolist()
                for name in self.law.knobs
            },
        )

    def _results(self, subject: Subject, cases: Floats) -> Floats:
        """The target in each case: for the law, for Monte Carlo search and for the fixed setting."""
        scenes = self.arena.scenes(subject, cases, self._known, self.rng, SCENES)
        by_law = np.array([self.law.menu.choice(self._answer(subject, case)) for case in cases])
        by_search = monte_carlo(self.arena, scenes, MONTE_CARLO_SAMPLES, self.rng)
        choices = np.stack(np.broadcast_arrays(by_law, by_search, self._fixed[subject]), axis=1)
        return self._sign * self.arena.earnings(scenes, choices).T

    def _best_on_average(self, subject: Subject, cases: Floats) -> Indices:
        """Found on other cases than it is judged on, as the law was."""
        good = np.array([self.law.menu.choice(self._answer(subject, case)) for case in cases])
        if not self.law.known:
            return np.asarray(good[0])
        others = self.arena.cases(self.rng, max(128 // len(subject.parts), 16))
        scenes = self.arena.scenes(subject, others, self._known, self.rng, 4)
        shape = (1, len(others) * scenes.parts.shape[1], scenes.parts.shape[2])
        as_one = Scenes(scenes.conditions.reshape(*shape, -1), scenes.parts.reshape(shape))
        tries = max(round(FIXED_TRIES * self.effort / as_one.per_case), 400)
        return np.asarray(evolve(self.arena, as_one, tries, self.rng, good)[0])

    def _answer(self, subject: Subject, case: Floats) -> Setting:
        if len(subject.parts) == 1:
            return self.law(self._values(case), self.law.parts[subject.parts[0]])
        return self.law(self._values(case), across=ACROSS[subject.worst])

    def _values(self, case: Floats) -> dict[str, Value]:
        return {sensor.name: sensor.value_at(unit) for sensor, unit in zip(self.law.sensors, case, strict=True)}
