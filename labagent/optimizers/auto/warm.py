"""A warm start: a model of each earlier campaign, whose predictions become hints for the new models."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from labagent.errors import InputError
from labagent.knob import Floats
from labagent.optimizers.auto.history import History
from labagent.optimizers.auto.model import Model
from labagent.optimizers.auto.standings import Standings
from labagent.optimizers.auto.terrain import Terrain

FIT_STEPS = 30
WINNERS = 3  # of each earlier campaign


class WarmStart:
    def __init__(self, terrain: Terrain, paths: Sequence[Path]) -> None:
        self.models: list[Model] = []
        winners = [self._learn(terrain, path) for path in paths]
        by_rank = [each[rank] for rank in range(WINNERS) for each in winners if rank < len(each)]
        self.winners: Floats = np.reshape(by_rank, (len(by_rank), len(terrain.problem.space)))
        """Each campaign's best, then each one's second, and so on."""

    def _learn(self, terrain: Terrain, path: Path) -> Floats:
        from labagent.optimizers.auto.earlier import earlier_runs  # it imports pandas

        history = History(terrain.problem)
        for run in earlier_runs(path, terrain.problem):
            history.add(run)
        history.digest()
        if not history.has_working_setting:
            raise InputError(f"{path}: has no setting that worked; leave it out")
        model = Model(terrain, history, [], [])
        model.condition({}, FIT_STEPS)
        self.models.append(model)
        standings = Standings(model)
        points = terrain.problem.space.snap(history.points[standings.settings[standings.order]])
        return points[terrain.problem.space.legal(points)][:WINNERS]
