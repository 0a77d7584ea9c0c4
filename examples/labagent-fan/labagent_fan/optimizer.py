"""The `climb` optimizer: a random step away from the best setting so far."""

import numpy as np
from pydantic import Field

from labagent import Table
from labagent.optimizers.base import NoProposal, Request
from labagent.optimizers.whole import WholeSettings
from labagent.space import Setting

TRIES = 64


class ClimbOptions(Table):
    step: float = Field(default=0.15, gt=0, le=1)
    """As a share of each knob's range."""


class Climb(WholeSettings[ClimbOptions]):
    Options = ClimbOptions

    def choose(self, index: int, cursor: int, request: Request) -> tuple[Setting, int] | NoProposal:
        setting = self._neighbour(request.rng) or self.any_new(request.rng)
        return setting if isinstance(setting, NoProposal) else (setting, cursor)

    def _neighbour(self, rng: np.random.Generator) -> Setting | None:
        if not self.trials:
            return None
        best = min(self.trials, key=lambda trial: trial.rank)
        steps = rng.normal(0, self.options.step, (TRIES, len(self.space)))
        points = self.space.snap(np.clip(self.space.encode([best.setting]) + steps, 0, 1))
        return self.first_new(points[self.space.legal(points)])
