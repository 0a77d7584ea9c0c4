"""What has been run or is being run, so that nothing is run twice by accident."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from labagent.knob import Floats
from labagent.optimizers.auto.features import Ints
from labagent.optimizers.auto.history import History
from labagent.problem import Problem
from labagent.run import Run
from labagent.space import Setting


class Coverage:
    """Stock counts as run: the study measures it of its own accord."""

    def __init__(self, problem: Problem, history: History, pending: Sequence[Run], stock: Setting | None) -> None:
        self._history, self._case_count = history, len(problem.cases)
        taken = [run.knobs for run in pending] + ([stock] if stock else [])
        points = problem.space.encode(taken) if taken else np.zeros((0, len(problem.space)))
        self.pending_points = points[: len(pending)]
        self.pending_cases = np.array([run.case for run in pending], dtype=np.intp)
        self._taken = set(history.keys(points))

    def is_new(self, points: Floats) -> NDArray[np.bool_]:
        is_free = np.array([key not in self._taken for key in self._history.keys(points)], dtype=bool)
        return np.asarray(is_free & (self._history.find(points) < 0))

    def runs(self, settings: Ints) -> Floats:
        """How often each has been run: [setting, case]. Infinite where one is pending, or is the study's to issue."""
        runs = np.zeros((len(settings), self._case_count))
        for row, setting in enumerate(settings):
            runs[row] = np.bincount(self._history.cases_of[setting], minlength=self._case_count)
        rows, pending = np.nonzero(np.equal.outer(settings, self._history.find(self.pending_points)))
        runs[rows, self.pending_cases[pending]] = np.inf
        runs[(runs == 0) & (settings == self._history.stock)[:, None]] = np.inf
        return runs
