"""The runs so far, as columns. Adding one costs next to nothing; they are digested when first needed."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from labagent.knob import Floats
from labagent.optimizers.auto.features import Ints
from labagent.problem import Problem
from labagent.run import Run
from labagent.space import Setting

ELSEWHERE = -1  # in place of a setting's index, when stock is no point of the space
Noise = Literal["unknown", "none", "some"]


class History:
    """Settings are numbered as they first appear, and so are benches. Arrays by run are called rows."""

    def __init__(self, problem: Problem) -> None:
        self._space = problem.space
        self.metrics = sorted(problem.goal_metrics)
        self._queue: list[Run] = []
        self._salt = np.random.default_rng(0).integers(2**62, size=len(problem.space)) * 2 + 1
        self._index_of: dict[int, int] = {}
        self._clocks: Counter[str] = Counter()

        self.settings: list[Setting] = []
        self.points: Floats = np.zeros((0, len(problem.space)))
        self.in_force = self.points
        """Where each setting turned out to be, on a device that clamps or rounds."""
        self.cases_of: list[list[int]] = []
        """For each setting, the case of each of its runs."""
        self.failed: set[int] = set()
        self.stock: int | None = None
        """The index of stock's setting, once stock has worked."""
        self.benches: dict[str, int] = {}
        self.repeats = 0
        self.noise: dict[str, Noise] = dict.fromkeys(self.metrics, "unknown")
        """What repeats of a setting in a case have shown of each metric."""
        self._first_reading: dict[tuple[int, int], dict[str, float]] = {}

        self.setting: Ints = np.zeros(0, np.intp)
        self.case: Ints = np.zeros(0, np.intp)
        self.bench: Ints = np.zeros(0, np.intp)
        self.time: Ints = np.zeros(0, np.intp)
        self.is_stock = np.zeros(0, bool)
        self.worked = np.zeros(0, bool)
        self.readings: Floats = np.zeros((0, len(self.metrics)))
        """NaN where a metric was not read."""

    def __len__(self) -> int:
        return len(self.case) + len(self._queue)

    @property
    def has_working_setting(self) -> bool:
        return len(self.settings) > len(self.failed)

    @property
    def is_noisy(self) -> bool:
        return "some" in self.noise.values()

    def add(self, run: Run) -> None:
        self._queue.append(run)

    def digest(self) -> None:
        runs, self._queue = self._queue, []
        if not runs:
            return
        indices = self._place(runs)
        times = []
        for run, index in zip(runs, indices, strict=True):
            self.benches.setdefault(run.bench, len(self.benches))
            self._clocks[run.bench] += 1
            times.append(self._clocks[run.bench])
            self._note(run, index)
        self.setting = np.append(self.setting, indices)
        self.case = np.append(self.case, [run.case for run in runs])
        self.bench = np.append(self.bench, [self.benches[run.bench] for run in runs])
        self.time = np.append(self.time, times)
        self.is_stock = np.append(self.is_stock, [run.is_stock for run in runs])
        self.worked = np.append(self.worked, [run.status == "ok" for run in runs])
        readings = [[run.metrics.get(name, np.nan) for name in self.metrics] for run in runs]
        self.readings = np.vstack([self.readings, np.where(self.worked[-len(runs) :, None], readings, np.nan)])

    def is_usable(self) -> NDArray[np.bool_]:
        """For each row, whether its setting is a point of the space that has never failed."""
        return ~np.isin(self.setting, [ELSEWHERE, *self.failed])

    def ages(self, rows: Ints) -> Floats:
        """How many runs each row's bench has taken since."""
        clocks = np.array(list(self._clocks.values()))
        return np.asarray(clocks[self.bench[rows]] - self.time[rows], dtype=float)

    def points_of(self, settings: Ints) -> Floats:
        """NaN for a stock that is elsewhere."""
        points = np.full((len(settings), self.points.shape[1]), np.nan)
        points[settings != ELSEWHERE] = self.points[settings[settings != ELSEWHERE]]
        return points

    def keys(self, points: Floats) -> list[int]:
        """A number that identifies each point."""
        return list((np.rint(points * 2**32).astype(np.int64) @ self._salt).tolist())

    def find(self, points: Floats) -> Ints:
        """Each point's index among the settings; negative if it has never been run."""
        return np.array([self._index_of.get(key, -1) for key in self.keys(points)], dtype=np.intp)

    def _place(self, runs: Sequence[Run]) -> list[int]:
        """Each run's setting. It stands where it was asked for: a device that clamps will clamp again."""
        indices = [ELSEWHERE] * len(runs)
        inside = [
            place for place, run in enumerate(runs) if not run.is_stock or self._space.objection(run.knobs) is None
        ]
        points = self._space.encode([runs[place].knobs for place in inside])
        fresh = []
        for row, (place, key) in enumerate(zip(inside, self.keys(points), strict=True)):
            run = runs[place]
            if key not in self._index_of:
                self._index_of[key] = len(self.settings)
                self.settings.append(run.knobs)
                self.cases_of.append([])
                fresh.append(row)
            indices[place] = self._index_of[key]
            self.cases_of[indices[place]].append(run.case)
        self.points = np.vstack([self.points, points[fresh]])
        self.in_force = np.vstack([self.in_force, points[fresh]])
        return indices

    def _note(self, run: Run, index: int) -> None:
        if run.status != "ok":
            self.failed |= {index} - {ELSEWHERE}
            return
        if run.is_stock:
            self.stock = index
        if run.applied and index != ELSEWHERE:
            in_force = self._space.encode([run.setting])[0]
            self.in_force[index] = np.where(np.isnan(in_force), self.points[index], in_force)
        first = self._first_reading.get((index, run.case))
        if first is None:
            self._first_reading[index, run.case] = run.metrics
            return
        self.repeats += 1
        for name in first.keys() & run.metrics.keys() & self.noise.keys():
            if first[name] != run.metrics[name]:
                self.noise[name] = "some"
            elif self.noise[name] == "unknown":
                self.noise[name] = "none"
