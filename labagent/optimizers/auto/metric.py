"""The model of one metric, in the metric's own units."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from labagent.knob import Floats
from labagent.optimizers.auto import gp
from labagent.optimizers.auto.features import Features, Ints
from labagent.optimizers.auto.history import History
from labagent.optimizers.auto.kernel import Circumstances
from labagent.optimizers.auto.terrain import Terrain

DARING = 1.0
INHERIT = 0.7
ROOM = 1.0
OUTLIER = 3.5  # standard deviations from what the other readings predict


@dataclass(frozen=True)
class Nature:
    """What is known of a metric besides its readings."""

    worse: int
    """1 if the goal dislikes high readings, -1 if low ones, 0 if it depends."""
    is_relative: bool = False
    """Whether the goal compares it with stock's."""
    is_noisy: bool = True
    is_repeatable: bool = False
    """Whether a reading is the truth about its setting and case."""


class Scale:
    """Puts readings where they add up: in logs if positive, worse when higher, and from stock's level."""

    def __init__(self, readings: Floats, cases: Ints, is_stock: NDArray[np.bool_], count: int, nature: Nature) -> None:
        self._least = readings.min()
        # Logs of a metric that is to be raised from near zero would promise absurd gains.
        self._in_logs = self._least > (0.02 * readings.max() if nature.worse < 0 and self._least > 0 else 0)
        self._sign = nature.worse or 1
        self.levels = np.zeros(count)
        plain = self(readings, cases)
        levels = np.full(count, np.median(plain))
        for case in np.unique(cases):
            rows = cases == case
            levels[case] = plain[rows & is_stock].mean() if is_stock[rows].any() else plain[rows].mean()
        if nature.is_relative or np.var(plain - levels[cases]) < np.var(plain) / 4:
            self.levels = levels

    def __call__(self, readings: Floats, cases: Ints | slice = slice(None)) -> Floats:
        if self._in_logs:
            readings = np.log(np.maximum(readings, self._least / 100))
        return np.asarray(self._sign * readings - self.levels[cases])

    def inverse(self, scaled: Floats) -> Floats:
        """The last axis holds the cases."""
        readings = self._sign * (scaled + self.levels)
        return np.asarray(np.exp(np.minimum(readings, 300)) if self._in_logs else readings)


@dataclass(frozen=True)
class Forecast:
    """One metric, for some settings in every case."""

    model: "MetricModel"
    prediction: gp.Prediction
    known: Floats | None
    """Values that are beyond doubt, and NaN elsewhere: [setting, case]."""

    def at(self, steps: Floats | float) -> Floats:
        """What it reads so many standard deviations from the mean."""
        values = self.model.readings(self.prediction.mean + steps * self.prediction.deviation)
        return values if self.known is None else np.where(np.isnan(self.known), values, self.known)

    def moved(self, steps: Floats, factor: Floats) -> "Forecast":
        """Each setting's mean moved by so many standard deviations, and its deviation scaled."""
        mean, deviation = self.prediction.mean, self.prediction.deviation
        moved = replace(self.prediction, mean=mean + steps[:, None] * deviation, deviation=factor[:, None] * deviation)
        return replace(self, prediction=moved)

    def tightened(self) -> "Forecast":
        """Worse by the doubt that a run would leave: a setting closer than that to a limit cannot be trusted."""
        mean, deviation = self.prediction.mean, self.prediction.deviation
        left = (1 / deviation**2 + 1 / self.model.noise(mean, None)) ** -0.5
        return replace(self, prediction=replace(self.prediction, mean=mean + ROOM * self.model.is_one_sided * left))

    def clarity(self, bench: int | None) -> Floats:
        """The share of the uncertainty that one more run on that bench would remove: [setting, case]."""
        noise = self.model.noise(self.prediction.mean, bench)
        clarity = 1 - np.sqrt(noise / (noise + self.prediction.deviation**2))
        return np.asarray(clarity if self.known is None else clarity * np.isnan(self.known))


class MetricModel:
    """Built from some rows of a history, and their `readings`."""

    def __init__(
        self,
        terrain: Terrain,
        history: History,
        rows: Ints,
        readings: Floats,
        nature: Nature,
        hints: Sequence["MetricModel"],
    ) -> None:
        order = np.argsort(history.case[rows], kind="stable")
        rows, readings = rows[order], readings[order]
        self._terrain, self._nature, self._hints, self.rows = terrain, nature, hints, rows
        self._stock_setting, self._readings = history.stock, readings
        self._settings, cases, is_stock = history.setting[rows], history.case[rows], history.is_stock[rows]
        self.is_one_sided = nature.worse != 0
        self.is_read = np.bincount(cases, minlength=terrain.case_count) > 0
        self.has_stock = np.bincount(cases[is_stock], minlength=terrain.case_count) > 0
        self._stock = terrain.encode(history.points_of(self._settings[is_stock][:1])) if is_stock.any() else None
        self._scale = Scale(readings, cases, is_stock, terrain.case_count, nature)
        where = Circumstances(cases, history.bench[rows], history.ages(rows))
        scaled = _without_bench_offsets(self._scale(readings, cases), where, is_stock)
        features = terrain.encode(history.points_of(self._settings))
        self._hint_offsets: Floats = np.zeros((terrain.case_count, len(hints)))
        hinted = self._hinted(features)[np.arange(len(rows)), cases]
        for case in np.flatnonzero(self.is_read) if hints else ():
            self._hint_offsets[case] = np.median((hinted - scaled[:, None])[cases == case], axis=0)
        self.prior = terrain.prior(len(hints), len(history.benches))
        if hints:
            self.prior = self.prior.centred_on(
                INHERIT * np.mean([hint.process.causes[: self.prior.lasting] for hint in hints], axis=0)
            )
        self._sample = gp.Sample(
            features, where, scaled, hinted - self._hint_offsets[cases], np.zeros(len(rows)),
            terrain.case_distances, nature.is_noisy, is_warped=nature.worse != 0,
        )  # fmt: skip

    def fit(self, causes: Sequence[float], steps: int) -> list[float]:
        """Rounded, to keep memos short."""
        return list(gp.fit(self._sample, self.prior, self._padded(causes), steps).round(2).tolist())

    def condition(self, causes: Sequence[float]) -> None:
        """Make it ready to predict."""
        process = gp.Process(self._sample, self.prior, self._padded(causes))
        self._drift = process.drift()
        self._adopt(process)

    def imagining(self, features: Features, cases: Ints) -> "MetricModel":
        """As it would be if these settings had read what it expects in these cases."""
        rows = np.flatnonzero(self.is_read[cases])
        features, cases = features[rows], cases[rows]
        hinted, cells = self._hinted(features), (np.arange(len(rows)), cases)
        readings = self.process.warp.inverse(self._predictor.mean(features, hinted)[cells])
        imagined = copy(self)
        imagined._adopt(self.process.extended(features, cases, readings, hinted[cells]))
        return imagined

    def _adopt(self, process: gp.Process) -> None:
        anchor = self._stock if self._nature.is_relative else None
        self.process, self._predictor = process, gp.Predictor(process, self._terrain.shares, anchor)

    def _padded(self, causes: Sequence[float]) -> Floats:
        """A bench that has joined since the fit starts from the prior."""
        return np.append(causes, np.zeros(self.prior.size))[: self.prior.size]

    def forecast(self, features: Features, settings: Ints | None = None) -> Forecast:
        """`settings` are their indices in the history, if they have been run."""
        prediction = self._predictor(features, self._hinted(features))
        if settings is None:
            prediction = replace(prediction, deviation=DARING * prediction.deviation)
        return Forecast(self, prediction, None if settings is None else self._known(settings))

    def expected(self, features: Features) -> Floats:
        """The median reading: [setting, case]."""
        return self.readings(self._predictor.mean(features, self._hinted(features)))

    def readings(self, warped: Floats) -> Floats:
        return self._scale.inverse(self.process.warp.inverse(warped) + self._drift)

    def noise(self, warped: Floats, bench: int | None) -> Floats:
        """The variance of a reading at this level, as warped."""
        hyper, warp = self.process.hyper, self.process.warp
        variance = hyper["noise"] * warp.slopes(warp.inverse(warped)) ** 2 + hyper["scatter"]
        factor = 1.0 if bench is None else hyper["bench_noise"][bench]
        return np.asarray(self._nature.is_noisy * factor * variance + gp.JITTER)

    def as_read(self, values: Floats) -> Floats:
        """A count stays whole, and a metric that rests at zero returns there, so that `errors == 0` can hold."""
        if self._is_whole:
            values = np.rint(values)
        if self._readings.min() == 0:
            least = self._readings[self._readings > 0].min(initial=np.inf)
            values = np.where(values < least / 2, 0.0, values)
        return values

    @cached_property
    def stock(self) -> Floats:
        """What stock reads in each case; where it does not work, a typical reading stands in."""
        typical = np.full(self._terrain.case_count, np.median(self._readings))
        if self._stock is None or self._stock_setting is None:
            return typical
        read = self._exact(np.array([self._stock_setting]))[0]
        return np.where(self.has_stock, np.where(np.isnan(read), self.expected(self._stock)[0], read), typical)

    @cached_property
    def _is_whole(self) -> bool:
        return bool((self._readings == np.rint(self._readings)).all())

    def _hinted(self, features: Features) -> Floats:
        """[setting, case, hint]"""
        hinted = np.zeros((len(features.apart), self._terrain.case_count, len(self._hints)))
        for index, hint in enumerate(self._hints):
            hinted[:, :, index] = self._scale(hint.expected(features))
        return hinted - self._hint_offsets

    def _exact(self, settings: Ints) -> Floats:
        exact = np.full((len(settings), self._terrain.case_count), np.nan)
        if self._nature.is_repeatable:
            asked, rows = np.nonzero(np.equal.outer(settings, self._settings))
            exact[asked, self._sample.where.cases[rows]] = self._readings[rows]
        return exact

    def _known(self, settings: Ints) -> Floats:
        known = self._exact(settings)
        if self._nature.is_relative:
            known[settings == self._stock_setting] = np.where(self.has_stock, self.stock, np.nan)
        return known


def _without_bench_offsets(scaled: Floats, where: Circumstances, is_stock: NDArray[np.bool_]) -> Floats:
    """Remove what stock shows of each bench's offset, before the warp distorts it. The process finds the rest."""
    benches, cases, stock = where.benches[is_stock], where.cases[is_stock], scaled[is_stock]
    if len(set(benches.tolist())) < 2:
        return scaled
    excess = stock - (np.bincount(cases, stock) / np.maximum(np.bincount(cases), 1))[cases]
    size = where.benches.max() + 1
    offsets = np.bincount(benches, excess, size) / np.maximum(np.bincount(benches, minlength=size), 1)
    return np.asarray(scaled - offsets[where.benches])
