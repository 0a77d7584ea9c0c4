"""Models of all the goal's metrics, and of failure, from a manageable part of the history."""

from collections.abc import Mapping, Sequence
from copy import copy

import numpy as np

from labagent.expression import STOCK
from labagent.goal import goal_values
from labagent.knob import Floats
from labagent.optimizers.auto.features import Ints
from labagent.optimizers.auto.history import History
from labagent.optimizers.auto.metric import MetricModel, Nature
from labagent.optimizers.auto.terrain import Terrain

FAILURE = "(failure)"  # modelled like a metric that reads 1 when a run fails; no metric can have this name
MOST_ROWS = 360
SHRINK = 2.0
Causes = Mapping[str, Sequence[float]]
Hints = Mapping[str, Sequence[MetricModel]]


class Model:
    """`leaders` are settings whose surroundings must not be forgotten when the history is too long."""

    def __init__(self, terrain: Terrain, history: History, leaders: Sequence[int], hints: Hints) -> None:
        self.terrain, self.history = terrain, history
        self.metrics: dict[str, MetricModel] = {}
        if not leaders and len(history) > MOST_ROWS:
            leaders = _best_read(terrain, history)
        rows = choose_rows(history, np.flatnonzero(history.worked), leaders)
        self.settings = np.array(sorted({*history.setting[rows].tolist()} - history.failed - {-1}), dtype=np.intp)
        """The working settings that it has learned from."""
        for column, name in enumerate(history.metrics):
            readings = history.readings[rows, column]
            if (read := ~np.isnan(readings)).any():
                repeatable = history.repeats > 0 and name not in history.noisy
                relative = STOCK + name in terrain.problem.goal.names
                nature = Nature(self._worse(name, rows), relative, not repeatable, repeatable)
                self._add(name, rows[read], readings[read], nature, hints)
        if history.failed:
            rows = choose_rows(history, np.flatnonzero(history.setting >= 0), leaders)
            self._add(FAILURE, rows, 1.0 - history.worked[rows], Nature(worse=0, is_repeatable=True), hints)

    def fit(self, causes: Causes, steps: int) -> dict[str, list[float]]:
        return {name: model.fit(causes.get(name, ()), steps) for name, model in self.metrics.items()}

    def condition(self, causes: Causes) -> None:
        for name, model in self.metrics.items():
            model.condition(causes.get(name, ()))
        surprises = np.zeros((len(self.metrics), len(self.history)))
        for row, (name, model) in zip(surprises, self.metrics.items(), strict=True):
            row[model.rows] = np.clip(model.process.surprises(), -2.5, 2.5) * (name != FAILURE)
        products = surprises @ surprises.T + SHRINK * np.eye(len(surprises))
        self._correlations = products / np.sqrt(np.outer(products.diagonal(), products.diagonal()))

    def regression(self, name: str, others: Sequence[str]) -> Floats:
        """How far a metric's error follows the error of each of the others, all in standard deviations."""
        places = {metric: place for place, metric in enumerate(self.metrics)}
        if not places.keys() >= {*others}:
            return np.zeros(len(others))
        columns = [places[other] for other in others]
        return np.linalg.solve(self._correlations[np.ix_(columns, columns)], self._correlations[places[name], columns])

    def imagining(self, points: Floats, cases: Ints) -> "Model":
        """As it would be if these runs had read what it expects."""
        imagined, features = copy(self), self.terrain.encode(points)
        imagined.metrics = {name: model.imagining(features, cases) for name, model in self.metrics.items()}
        return imagined

    def _add(self, name: str, rows: Ints, readings: Floats, nature: Nature, hints: Hints) -> None:
        self.metrics[name] = MetricModel(self.terrain, self.history, rows, readings, nature, hints.get(name, ()))

    def _worse(self, name: str, rows: Ints) -> int:
        """Sweep one metric over its readings, with all else typical, and see which way the goal turns."""
        problem, history = self.terrain.problem, self.history
        readings = {
            metric: np.sort(column[~np.isnan(column)])
            for metric, column in zip(history.metrics, history.readings[rows].T, strict=True)
        }
        typical = {metric: column[len(column) // 4] if len(column) else 1.0 for metric, column in readings.items()}
        setting = (
            history.settings[self.settings[0]]
            if len(self.settings)
            else problem.space.decode(np.full(len(problem.space), 0.5))
        )
        values = goal_values(typical | {name: readings[name]}, typical, setting, problem.cases[0].conditions)
        sweeps = [problem.goal.loss(values), *(-limit.margin(values) for limit in problem.goal.limits)]
        with np.errstate(invalid="ignore"):
            steps = np.concatenate([np.diff(np.atleast_1d(sweep)) for sweep in sweeps])
        return int((steps > 0).any()) - int((steps < 0).any())


def _best_read(terrain: Terrain, history: History, count: int = 3) -> list[int]:
    """Leaders by the raw readings, for a history that no model has yet ranked."""
    problem, scores = terrain.problem, np.full(len(history), np.inf)
    usable = history.worked & (history.setting >= 0) & ~np.isin(history.setting, list(history.failed))
    for case in np.unique(history.case[usable]):
        rows = np.flatnonzero(usable & (history.case == case))
        stock = np.flatnonzero(history.worked & history.is_stock & (history.case == case))
        typical = np.median(history.readings[stock if len(stock) else rows], axis=0)
        values = goal_values(
            dict(zip(history.metrics, history.readings[rows].T, strict=True)),
            dict(zip(history.metrics, typical, strict=True)),
            problem.space.columns(
                history.points[history.setting[rows]], problem.goal.names.intersection(problem.knobs)
            ),
            problem.cases[case].conditions,
        )
        ranks = np.broadcast_to(problem.goal.loss(values), len(rows)).argsort().argsort()
        scores[rows] = ranks / len(rows) + sum(limit.margin(values) < 0 for limit in problem.goal.limits)
    best = np.argsort(scores, kind="stable")[:count]
    return list(history.setting[best[usable[best]]].tolist())


def choose_rows(history: History, rows: Ints, leaders: Sequence[int]) -> Ints:
    """At most about MOST_ROWS: the latest, stock's latest, some from all times, and those nearest a leader."""
    if len(rows) <= MOST_ROWS:
        return rows
    kept = np.zeros(len(rows), dtype=bool)
    kept[-MOST_ROWS // 6 :] = kept[:: 6 * len(rows) // MOST_ROWS] = True
    stock = np.flatnonzero(history.is_stock[rows])[::-1]
    kept[stock[: MOST_ROWS // 12]] = True
    kept[stock[np.unique(history.case[rows[stock]], return_index=True)[1]]] = True
    kept[np.unique(history.case[rows], return_index=True)[1]] = True
    if leaders:
        points, centres = history.points, history.points[list(leaders)]
        squares = np.einsum("ij,ij->i", points, points)
        distances = (squares + (squares[list(leaders), None] - 2 * centres @ points.T)).min(axis=0)
        nearness = np.where(kept | history.is_stock[rows], np.inf, distances[history.setting[rows]])
        room = max(MOST_ROWS - int(kept.sum()), MOST_ROWS // 3)
        kept[np.argpartition(nearness, room)[:room]] = True
    return rows[kept]
