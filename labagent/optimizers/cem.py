"""`cem`: the noisy cross-entropy method, as Sadasivam et al. (DAC 2018) ran it."""

import math

import numpy as np
from pydantic import Field, StrictInt

from labagent.knob import Floats
from labagent.optimizers.base import NoProposal, Request
from labagent.optimizers.whole import WholeSettings
from labagent.schema import Table
from labagent.space import Setting

FIRST_DEVIATION = 0.25


class CemOptions(Table):
    batch: StrictInt = Field(200, ge=2)
    elite: float = Field(0.1, gt=0, le=1)
    """The best fraction of a batch, which the next one is fitted to."""
    noise: float = Field(0.01, ge=0)
    """Added to the variance, with every knob scaled to -1..1."""


class CrossEntropy(WholeSettings[CemOptions]):
    """A batch is a run of judged settings, so runs still out never hold up the next one."""

    Options = CemOptions

    def choose(self, index: int, cursor: int, request: Request) -> tuple[Setting, int] | NoProposal:
        elite = self._elite()
        for count in (1, 256):
            points = self.space.snap(self._draw(elite, count, request.rng))
            if setting := self.first_new(points[self.space.legal(points)]):
                return setting, 0
        leftover = self.any_new(request.rng)
        return leftover if isinstance(leftover, NoProposal) else (leftover, 0)

    def _elite(self) -> Floats | None:
        size = self.options.batch
        end = len(self.trials) // size * size
        if not end:
            return None
        ranked = sorted(self.trials[end - size : end], key=lambda trial: trial.rank)
        best = ranked[: math.ceil(size * self.options.elite)]
        return self.space.encode([trial.setting for trial in best])

    def _draw(self, elite: Floats | None, count: int, rng: np.random.Generator) -> Floats:
        shape = count, len(self.space)
        if elite is None:
            points = rng.normal(0.5, FIRST_DEVIATION, shape)
        else:
            points = rng.normal(elite.mean(axis=0), np.sqrt(elite.var(axis=0) + self.options.noise / 4), shape)
        for column, knob in enumerate(self.space.knobs.values()):
            if knob.kind == "unordered":  # it has no mean: draw from the elite's choices, and at times from all
                points[:, column] = rng.random(count)
                if elite is not None:
                    keep = rng.random(count) > math.sqrt(self.options.noise)
                    points[keep, column] = rng.choice(elite[:, column], keep.sum())
        return points
