"""`random`, `sobol` and `grid`: optimizers that do not look at results, and so also collect data sets."""

import math
import warnings
from abc import abstractmethod
from functools import cached_property

import numpy as np
from pydantic import Field, StrictInt

from labagent.baseline import Baseline
from labagent.errors import InputError
from labagent.knob import Floats, Knob
from labagent.optimizers.base import NoProposal, Proposal, Request
from labagent.optimizers.whole import WholeSettings
from labagent.problem import Problem
from labagent.schema import Table
from labagent.space import Setting, Space

BLOCK = 256
LARGEST_GRID = 100_000_000


class Sampler(WholeSettings[Table]):
    """Walks a sequence of points in the unit cube of knobs and conditions."""

    adaptive = False

    def __init__(self, options: Table, problem: Problem, baseline: Baseline) -> None:
        super().__init__(options, problem, baseline)
        self._conditions = Space(problem.conditions)
        self.dimensions = len(self.space) + len(self._conditions)
        ranged = any(condition.values is None for condition in problem.conditions.values())
        self._collects = ranged and not problem.table.get("cases")
        self._cached: tuple[int, Floats] = -1, np.empty(0)

    @abstractmethod
    def block(self, number: int) -> Floats:
        """BLOCK points of the sequence."""

    def choose(self, index: int, cursor: int, request: Request) -> tuple[Setting, int] | NoProposal:
        for position in range(cursor, cursor + BLOCK):
            setting = self._legal_setting(position)
            if setting and (self._collects or self.is_new(setting)):
                return setting, position + 1
        leftover = self.any_new(request.rng)
        return leftover if isinstance(leftover, NoProposal) else (leftover, cursor + 1)

    def place(self, index: int, cursor: int, request: Request) -> Proposal | None:
        """A condition given as a range is sampled across it, afresh with each setting."""
        if not self._collects or isinstance(choice := self.choose(index, cursor, request), NoProposal):
            return None
        setting, cursor = choice
        point = self._point(cursor - 1)[len(self.space) :].copy()
        for column, condition in enumerate(self.problem.conditions.values()):
            if condition.cost:  # hold it for as many runs as a change costs
                point[column] = self._slow_levels[index // math.ceil(condition.cost) % BLOCK, column]
        nearest = int(np.abs(self._case_points - self._conditions.snap(point[None])).sum(axis=1).argmin())
        memo = {"trial": index, "count": index + 1, "cursor": cursor, "alone": True}
        return Proposal(setting, nearest, memo, self._conditions.decode(point))

    @cached_property
    def _case_points(self) -> Floats:
        return self._conditions.encode([case.conditions for case in self.problem.cases])

    @cached_property
    def _slow_levels(self) -> Floats:
        return self.block(0)[:, len(self.space) :]

    def _legal_setting(self, position: int) -> Setting | None:
        point = self._point(position)[: len(self.space)]
        return self.space.decode(point) if self.space.legal(point[None])[0] else None

    def _point(self, position: int) -> Floats:
        number, row = divmod(position, BLOCK)
        if self._cached[0] != number:
            self._cached = number, self.block(number)
        return np.asarray(self._cached[1][row])


class Random(Sampler):
    def block(self, number: int) -> Floats:
        return np.random.default_rng([self.problem.seed, 0, number]).random((BLOCK, self.dimensions))


class Sobol(Sampler):
    def block(self, number: int) -> Floats:
        from scipy.stats import qmc

        sequence = qmc.Sobol(self.dimensions, rng=self.problem.seed)
        with warnings.catch_warnings(action="ignore"):  # about balance, which whole blocks keep
            return (sequence.fast_forward(number * BLOCK) if number else sequence).random(BLOCK)


class GridOptions(Table):
    levels: StrictInt | None = Field(None, ge=2, le=100_000)
    """At most this many evenly spread levels per knob. By default: all of a discrete knob, 5 of a continuous."""


class Grid(WholeSettings[GridOptions]):
    Options = GridOptions
    adaptive = False

    def __init__(self, options: GridOptions, problem: Problem, baseline: Baseline) -> None:
        super().__init__(options, problem, baseline)
        knobs = {name: _thinned(knob, options.levels) for name, knob in problem.knobs.items()}
        self._grid = Space(knobs, problem.space.rules)
        self.size: int = self._grid.size or 0
        if self.size > LARGEST_GRID:
            raise InputError(
                f"the grid has {self.size:.3g} settings, above {LARGEST_GRID:,}; "
                "set optimizer.levels, give the knobs a step, or use 'sobol'"
            )

    def choose(self, index: int, cursor: int, request: Request) -> tuple[Setting, int] | NoProposal:
        stride = 1
        while cursor < self.size:
            points = self._grid.grid(cursor, cursor + stride)
            if not len(points):  # hurry across what the rules forbid
                cursor, stride = cursor + stride, min(2 * stride, 65536)
            elif stride > 1:
                stride //= 2
            elif self.is_new(setting := self._grid.decode(points[0])):
                return setting, cursor + 1
            else:
                cursor += 1
        return NoProposal.EXHAUSTED


def _thinned(knob: Knob, levels: int | None) -> Knob:
    if knob.size and (knob.kind == "unordered" or knob.size <= (levels or math.inf)):
        return knob
    return Knob(values=list(dict.fromkeys(map(knob.value_at, np.linspace(0, 1, levels or 5)))))
