"""Models of all the goal's metrics, and of failure, from a manageable part of the history."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property

import numpy as np

from labagent.expression import STOCK
from labagent.goal import goal_values
from labagent.knob import Floats
from labagent.optimizers.auto import ranking
from labagent.optimizers.auto.failure import FailureModel
from labagent.optimizers.auto.features import Features, Ints
from labagent.optimizers.auto.forecast import Forecast
from labagent.optimizers.auto.history import ELSEWHERE, History
from labagent.optimizers.auto.metric import MetricModel
from labagent.optimizers.auto.scale import Nature
from labagent.optimizers.auto.terrain import Terrain

FAILURE = "(failure)"  # its key in a fit; no metric can have this name
LARGEST_SURPRISE = 2.5  # so that no single run decides how two metrics are related
UNRELATED_RUNS = 2.0  # the weight of the prior belief that they are not

Fit = Mapping[str, Sequence[float]]


class Model:
    """`leaders` are settings whose surroundings must not be forgotten when the history is too long.

    `earlier` are the models of other campaigns. It predicts once `condition` has been called.
    """

    def __init__(self, terrain: Terrain, history: History, leaders: Sequence[int], earlier: Sequence["Model"]) -> None:
        self.terrain, self.history = terrain, history
        leaders = [leader for leader in leaders if leader not in history.failed]
        if not leaders and len(history) > ranking.MOST_ROWS:
            leaders = list(ranking.best_read(terrain.problem, history, 3))
        rows = ranking.thinned(history, np.flatnonzero(history.worked), leaders)
        self.settings: Ints = np.unique(history.setting[rows[history.is_usable()[rows]]])
        """The working settings that it has learned from."""
        self.metrics: dict[str, MetricModel] = {}
        readings = dict(zip(history.metrics, history.readings[rows].T, strict=True))
        # Power and time trade off, so a metric that is to be improved is guided by those that limit it.
        for name in sorted(readings, key=lambda name: name in terrain.problem.goal.objective.names):
            if (read := ~np.isnan(readings[name])).any():
                hints = [model.metrics[name] for model in earlier if name in model.metrics]
                nature, guides = self._nature(name, readings), list(self.metrics.values())
                self.metrics[name] = MetricModel(
                    terrain, history, rows[read], readings[name][read], nature, hints, guides
                )
        self.failure: FailureModel | None = None
        warnings = [model.failure for model in earlier if model.failure]
        if history.failed or warnings:
            rows = ranking.thinned(history, np.flatnonzero(history.setting != ELSEWHERE), leaders)
            self.failure = FailureModel(terrain, history, rows, warnings)

    def condition(self, fit: Fit, steps: int = 0) -> Fit:
        """Improve the fit by so many steps, and adopt it. It is rounded, to keep memos short."""
        fit = dict(fit)
        for name, part in self._parts.items():
            if steps:
                fit[name] = part.fit(fit.get(name, ()), steps).round(2).tolist()
            part.condition(fit.get(name, ()))
        return fit

    def forecasts(self, features: Features, settings: Ints | None) -> dict[str, Forecast]:
        """`settings` are their indices in the history, if they have been run."""
        parts = [model.own_part(features) for model in self.metrics.values()]
        return {
            name: Forecast(
                model,
                model.whole(features, parts[place], parts[:place]),
                None if settings is None else model.known(settings),
            )
            for place, (name, model) in enumerate(self.metrics.items())
        }

    @cached_property
    def _correlations(self) -> Floats:
        """Of the metrics' errors, as they were when each run is predicted from the others."""
        count = len(self.metrics)
        misses, true_misses, variances = np.zeros((3, count, len(self.history)))
        surprises = np.zeros_like(misses)
        for place, model in enumerate(self.metrics.values()):
            rows, loadings = model.rows, model.process.loadings
            misses[place, rows], true_misses[place, rows], variances[place, rows] = model.process.misses()
            miss = misses[place, rows] + loadings @ true_misses[:place, rows]
            deviation = np.sqrt(variances[place, rows] + loadings**2 @ variances[:place, rows])
            surprises[place, rows] = np.clip(miss / deviation, -LARGEST_SURPRISE, LARGEST_SURPRISE)
        products = surprises @ surprises.T + UNRELATED_RUNS * np.eye(count)
        return np.asarray(products / np.sqrt(np.outer(products.diagonal(), products.diagonal())))

    def errors(self, names: Sequence[str], steps: Floats) -> dict[str, Floats]:
        """From independent draws for the named metrics: their joint errors, and what those imply of the others'."""
        columns = [list(self.metrics).index(name) for name in names]
        factor = np.linalg.cholesky(self._correlations[np.ix_(columns, columns)])
        loadings = np.linalg.solve(factor, self._correlations[columns])
        return dict(zip(self.metrics, loadings.T @ steps.T, strict=True))

    def suspicions(self, setting: int, older_than: int) -> Floats:
        """In each case, how surprisingly well this setting has read in any metric, in standard deviations."""
        history, suspicions = self.history, np.zeros(self.terrain.case_count)
        for model in self.metrics.values():
            own = (history.setting[model.rows] == setting) & (model.rows < len(history) - older_than)
            np.maximum.at(suspicions, history.case[model.rows[own]], -model.process.surprises()[own])
        return suspicions

    def imagining(self, points: Floats, cases: Ints) -> "Model":
        """As it would be if these runs had read what it expects."""
        imagined, features = copy(self), self.terrain.encode(points)
        imagined.metrics = {name: model.imagining(features, cases) for name, model in self.metrics.items()}
        return imagined

    @property
    def _parts(self) -> dict[str, MetricModel | FailureModel]:
        return {**self.metrics, **({FAILURE: self.failure} if self.failure else {})}

    def _nature(self, name: str, readings: dict[str, Floats]) -> Nature:
        """Sweeps the metric over its readings, with all else typical, to see which way the goal turns."""
        problem, history = self.terrain.problem, self.history
        ordered = {metric: np.sort(column[~np.isnan(column)]) for metric, column in readings.items()}
        typical = {metric: column[len(column) // 4] if len(column) else 1.0 for metric, column in ordered.items()}
        setting, conditions = history.settings[self.settings[0]], problem.cases[0].conditions
        values = goal_values(typical | {name: ordered[name]}, typical, setting, conditions)
        sweeps = [problem.goal.loss(values), *(-limit.margin(values) for limit in problem.goal.limits)]
        with np.errstate(invalid="ignore"):
            steps = np.concatenate([np.diff(np.atleast_1d(sweep)) for sweep in sweeps])
        return Nature(
            worse=int((steps > 0).any()) - int((steps < 0).any()),
            is_relative=STOCK + name in problem.goal.names,
            is_objective=name in problem.goal.objective.names,
            noise=history.noise[name],
        )
