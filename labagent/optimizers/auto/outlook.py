"""The goal, applied to predictions: how good settings may be, and how likely they are to be allowed."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labagent.expression import STOCK
from labagent.goal import Limit
from labagent.knob import Floats
from labagent.optimizers.auto.draws import case_steps, draws
from labagent.optimizers.auto.features import Ints
from labagent.optimizers.auto.forecast import Forecast
from labagent.optimizers.auto.model import Model

BEYOND_DRAWS = 1e-7
DREAD, GROWING_DREAD = 1.0, 6.0
LATELY = 10  # runs
Chances = list[tuple[list[str], Floats]]
"""For each limit, and for working at all: its metrics, and the log of its chance by [setting, case]."""


class Outlook:
    """For some points. `settings` are their indices in the history, if they have been run.

    `daring` scales the uncertainty of the predictions.
    """

    def __init__(self, model: Model, points: Floats, settings: Ints | None = None, daring: float = 1.0) -> None:
        self._model, self._problem, self.points = model, model.terrain.problem, points
        self._in_force = points if settings is None else model.history.in_force[settings]
        self._shape = len(points), model.terrain.case_count
        features = model.terrain.encode(points)
        self._forecasts = {name: each.moved(0.0, daring) for name, each in model.forecasts(features, settings).items()}
        self._log_working = model.failure.log_working(features, settings) if model.failure else None
        self._metrics = self._metrics_in(self._problem.goal.objective.names)
        self._counted = self._cases_reading(self._metrics)
        steps, self._weights = draws(len(self._metrics))
        self._errors = model.errors(self._metrics, steps) if self._counted.any() else {}

    @cached_property
    def losses(self) -> Floats:
        """Over all cases: [draw, setting]."""
        if not self._counted.any():
            return np.zeros((len(self._weights), len(self.points)))
        losses = self._case_losses[:, :, self._counted]
        if self._problem.goal.across == "worst":
            return np.asarray(losses.max(axis=2))
        shares = self._model.terrain.shares[self._counted]
        return np.asarray(losses @ (shares / shares.sum()))

    @cached_property
    def loss(self) -> Floats:
        return self._weights @ self.losses

    @cached_property
    def loss_deviation(self) -> Floats:
        """By the better half of the draws: a cliff in the worse half is already in the mean."""
        return np.asarray(np.sqrt(2 * self._weights @ np.minimum(self.losses - self.losses[0], 0) ** 2))

    def promise(self, best: float | None) -> Floats:
        """The log of the expected improvement, where a broken limit counts as none."""
        if best is None:
            return self.log_feasible - self._dread()
        gains = best - self.losses
        worth = np.maximum(gains, 0) * self._weights[:, None]
        reach = np.minimum(gains.max(axis=0) - gains[0], abs(best) or np.inf)  # lest the worst, in decades, win
        improvement = worth.sum(axis=0) + _beyond(gains) * reach + 1e-300
        return np.asarray(np.log(improvement) + self._jointly(self._chances(self._given(worth))) - self._dread())

    def _dread(self) -> Floats | float:
        """A failed run teaches nothing of the metrics and may crash the device: shun it, the more so of late."""
        if self._log_working is None:
            return 0.0
        lately = 1 - self._model.history.worked[-LATELY:].mean()
        return np.asarray(-(DREAD + GROWING_DREAD * lately) * self._log_working.min(axis=1))

    def _given(self, worth: Floats) -> dict[str, Forecast]:
        """The forecasts, given that the objective improves: less power than expected means more time."""
        worth = worth + 1e-200 * (self.losses == self.losses.min(axis=0))
        worth /= worth.sum(axis=0)
        forecasts = dict(self._forecasts)
        for name, steps in self._errors.items():
            if steps.any():
                unison, mean = self._unison(self._metrics), steps @ worth
                narrowing = unison**2 * (self._weights @ steps**2 - (steps**2 @ worth - mean**2))
                forecasts[name] = forecasts[name].moved(
                    (unison * mean)[:, None], np.sqrt(np.maximum(1 - narrowing, 0.05))[:, None]
                )
        return {name: forecast.tightened() for name, forecast in forecasts.items()}

    def chance_to_beat(self, best: float) -> Floats:
        return self._weights @ (self.losses < best)

    @cached_property
    def log_feasible(self) -> Floats:
        """The log of the chance that it works and meets every limit in every case."""
        return self._jointly(self._log_chances)

    def chance_of_rejection(self, wariness: float) -> Floats:
        """That confirmation, with its own noise, finds a limit broken in some case."""
        confirmed = {name: forecast.as_confirmed(wariness) for name, forecast in self._forecasts.items()}
        return np.asarray(-np.expm1(self._jointly(self._chances(confirmed))))

    def riskiest(self, row: int) -> tuple[int, ...]:
        """The cases in which one setting may break a limit or fail, likeliest first."""
        logs = sum((logs[row] for _, logs in self._log_chances), np.zeros(self._shape[1]))
        return tuple(case for case in np.argsort(logs, kind="stable").tolist() if logs[case] < -0.001)

    def _jointly(self, chances: Chances) -> Floats:
        total = np.zeros(len(self.points))
        for metrics, logs in chances:
            together = self._unison(metrics) ** 2
            total += together * logs.min(axis=1) + (1 - together) * logs.sum(axis=1)
        return total

    @cached_property
    def weakest(self) -> Floats:
        """The chance that its most doubtful limit holds in its most doubtful case."""
        return np.asarray(
            np.exp(np.min([np.zeros(self._shape), *(logs for _, logs in self._log_chances)], axis=(0, 2)))
        )

    def clarity(self, metrics: Collection[str], bench: int | None) -> Floats:
        """The greatest share of any of these metrics' uncertainty that a run would remove: [setting, case]."""
        shares = [self._forecasts[name].clarity(bench) for name in metrics if name in self._forecasts]
        return np.asarray(np.max(shares, axis=0)) if shares else np.ones(self._shape)

    def usefulness(self, best: float, bench: int | None) -> Floats:
        """How much of what is in doubt about a setting a run in each case would settle, from 0 to 1."""
        stakes = [(metrics, -np.expm1(logs)) for metrics, logs in self._log_chances]
        stakes.append((self._metrics, self._objective_stakes(best) * self._counted + 1e-9))
        settled = sum(stake * self.clarity(metrics, bench) for metrics, stake in stakes)
        return np.asarray(settled / np.sum([stake for _, stake in stakes], axis=0).max(axis=1, keepdims=True))

    def _objective_stakes(self, best: float) -> Floats:
        """Roughly, the chance that each case shows the setting to be no better than the best."""
        losses = self._case_losses
        spread = np.sqrt(np.tensordot(self._weights, (losses - losses[0]) ** 2, 1)) * self._model.terrain.shares
        spread /= spread.sum(axis=1, keepdims=True) + 1e-300
        if self._problem.goal.across == "worst":
            return np.asarray(np.tensordot(self._weights, losses > best, 1) + 0.01 * spread)
        return np.asarray(0.5 * spread)

    @cached_property
    def _case_losses(self) -> Floats:
        """[draw, setting, case]. The cases move together only as far as the model says that they do."""
        if not self._counted.any():
            return np.zeros((len(self._weights), *self._shape))
        count, values = len(self._weights), self._fixed_values(self._problem.goal.objective.names)
        for name in self._metrics:
            forecast = self._forecasts[name]
            unison = forecast.prediction.unison[:, None]
            step = self._errors[name][:, None, None] * unison
            if self._problem.goal.across == "worst":
                step = step + np.sqrt(1 - unison**2) * case_steps(count, self._shape[1])
            values[name] = forecast.at(step)
        losses = np.broadcast_to(self._problem.goal.loss(values), (count, *self._shape))
        return _finite(losses, np.max)

    @cached_property
    def _log_chances(self) -> Chances:
        return self._chances(self._forecasts)

    def _chances(self, forecasts: dict[str, Forecast]) -> Chances:
        chances = [self._log_chance(limit, forecasts) for limit in self._problem.goal.limits]
        if self._log_working is not None:
            chances.append(([], self._log_working))
        return chances

    def _log_chance(self, limit: Limit, forecasts: dict[str, Forecast]) -> tuple[list[str], Floats]:
        metrics = self._metrics_in(limit.names)
        applies = self._cases_reading(metrics, needing_stock=limit.names)
        if not applies.any():
            return [], np.zeros(self._shape)
        (steps, weights), values = draws(len(metrics)), self._fixed_values(limit.names, as_read=True)
        errors = self._model.errors(metrics, steps)
        for name in metrics:
            values[name] = self._model.metrics[name].as_read(forecasts[name].at(errors[name][:, None, None]))
        margins = _finite(np.broadcast_to(limit.margin(values), (len(steps), *self._shape)), np.min)
        chance = np.tensordot(weights, limit.holds(margins), 1) + _beyond(margins)
        return metrics, np.log(np.minimum(chance, 1)) * applies

    def _fixed_values(self, names: frozenset[str], as_read: bool = False) -> dict[str, Any]:
        """Knobs, conditions and stock's readings, shaped to broadcast over [draw, setting, case]."""
        knobs = self._problem.space.columns(self._in_force, names.intersection(self._problem.knobs))
        values = self._model.terrain.conditions | {name: column[:, None] for name, column in knobs.items()}
        for name, model in self._model.metrics.items():
            if STOCK + name in names:
                values[STOCK + name] = model.as_read(model.stock) if as_read else model.stock
        return values

    def _metrics_in(self, names: frozenset[str]) -> list[str]:
        return sorted(self._problem.metrics_in(names))

    def _cases_reading(self, metrics: list[str], needing_stock: frozenset[str] = frozenset()) -> NDArray[np.bool_]:
        cases = np.ones(self._shape[1], dtype=bool)
        for name in metrics:
            model = self._model.metrics.get(name)
            cases &= model is not None and (model.has_stock if STOCK + name in needing_stock else model.is_read)
        return cases

    def _unison(self, metrics: list[str]) -> Floats:
        unisons = [self._forecasts[name].prediction.unison for name in metrics]
        return np.asarray(np.min(unisons, axis=0)) if unisons else np.ones(len(self.points))


def _beyond(gains: Floats) -> Floats:
    """A tiny chance that grows as the best draw nears a gain, to guide the search where no draw has one."""
    reach = gains.max(axis=0) - gains[0]
    return np.asarray(BEYOND_DRAWS * (0.01 + reach / (np.maximum(-gains[0], reach) + 1e-300)) ** 8)


def _finite(values: Floats, worst: Callable[[Floats], Any]) -> Floats:
    """Where the goal has no answer, such as at 1 / 0, it counts as the worst that has one."""
    finite = np.abs(values) < 1e100
    if finite.all():
        return values
    return np.where(finite, values, worst(np.append(values[finite], [-1.0, 1.0])))
