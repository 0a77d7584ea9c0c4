"""The model of one metric, in the metric's own units."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property

import numpy as np

from labagent.knob import Floats
from labagent.optimizers.auto import gp, outliers
from labagent.optimizers.auto.features import Features, Ints
from labagent.optimizers.auto.hints import SHIFTED_KNOBS, Hints
from labagent.optimizers.auto.history import History
from labagent.optimizers.auto.kernel import Circumstances
from labagent.optimizers.auto.predictor import Prediction, Predictor
from labagent.optimizers.auto.scale import Nature, Scale, without_bench_offsets
from labagent.optimizers.auto.terrain import Terrain

SHIFT_STEPS = 3


class MetricModel:
    """Built from some rows of a history, and their `readings`.

    It is the sum of what earlier campaigns hint at, a multiple of each guide's own part, and its own part.
    The `guides` are other metrics' models, which must be conditioned first.
    """

    def __init__(
        self,
        terrain: Terrain,
        history: History,
        rows: Ints,
        readings: Floats,
        nature: Nature,
        hints: Sequence["MetricModel"],
        guides: Sequence["MetricModel"],
    ) -> None:
        order = np.argsort(history.case[rows], kind="stable")
        rows, readings = rows[order], readings[order]
        self._terrain, self._nature, self._earlier, self.rows = terrain, nature, hints, rows
        self._guides = guides
        self._stock_setting, self._readings = history.stock, readings
        self._settings, cases, is_stock = history.setting[rows], history.case[rows], history.is_stock[rows]
        self._cells = self._settings * terrain.case_count + cases
        self.is_one_sided = nature.worse != 0
        self.confirmation_share = (1 + nature.is_relative) / max(terrain.problem.budget.pairs, 5)
        """The variance of a confirmation's mean, over that of one reading."""
        self.is_read = np.bincount(cases, minlength=terrain.case_count) > 0
        self.has_stock = np.bincount(cases[is_stock], minlength=terrain.case_count) > 0
        self._stock = terrain.encode(history.points_of(self._settings[is_stock][:1])) if is_stock.any() else None
        self._scale = Scale(readings, cases, is_stock, terrain.case_count, nature)
        where = Circumstances(cases, history.bench[rows], history.ages(rows))
        scaled = without_bench_offsets(self._scale(readings, cases), where, is_stock)
        features = terrain.encode(history.points_of(self._settings))
        self._prior = terrain.prior(len(hints), len(history.benches))
        if hints:
            lessons = [hint.process.causes[: self._prior.lasting] for hint in hints]
            self._prior = self._prior.inheriting(np.mean(lessons, axis=0))
        self._sample = gp.Sample(
            features=features,
            where=where,
            readings=scaled,
            hints=np.zeros((len(rows), 0)),
            guides=np.zeros((len(rows), 0)),
            doubts=np.zeros(len(rows)),
            case_distances=terrain.case_distances,
            is_noisy=nature.noise != "none",
            is_warped=self.is_one_sided,
        )

    def fit(self, fitted: Sequence[float], steps: int) -> Floats:
        """Improve on an earlier fit, which holds the hints' shifts and then the causes of the hyperparameters."""
        shifts, causes = self._split(fitted)
        shifts = self._likeliest_shifts(shifts, causes) if self._earlier else shifts
        return np.append(shifts, gp.fit(self._process(shifts, causes)[1].sample, self._prior, causes, steps))

    def _likeliest_shifts(self, shifts: Floats, causes: Floats) -> Floats:
        """Refined from these, or none at all if the readings do not call for them."""
        unshifted, price = self._process(0 * shifts, causes)[1], 0.0
        for _ in range(SHIFT_STEPS):
            hints, shifted = self._process(shifts, causes)
            shifts, price = hints.refined_shifts(shifted)
        return shifts * (self._process(shifts, causes)[1].loss() + price < unshifted.loss())

    def condition(self, fitted: Sequence[float]) -> None:
        """Make it ready to predict."""
        self._hinted, process = self._process(*self._split(fitted))
        self._drift = process.drift()
        unrefuted = ~np.isin(self._cells, self._cells[process.sample.doubts == 0])
        self._is_taken_as_read = unrefuted | (self._nature.noise == "none")
        self._adopt(process)

    def _split(self, fitted: Sequence[float]) -> tuple[Floats, Floats]:
        count = SHIFTED_KNOBS * len(self._earlier)
        return np.append(fitted, np.zeros(count))[:count], self._prior.padded(fitted[count:])

    def _process(self, shifts: Floats, causes: Floats) -> tuple[Hints, gp.Process]:
        hints = Hints(self._terrain, self._earlier, self._scale, self._sample, shifts)
        process = gp.Process(
            replace(self._sample, hints=hints.at_readings, guides=self._guided_readings), self._prior, causes
        )
        if self._nature.noise == "some":
            doubts = outliers.doubts(process, self._cells)
            if doubts.any():
                process = gp.Process(replace(process.sample, doubts=doubts), self._prior, causes)
        return hints, process

    @cached_property
    def _guided_readings(self) -> Floats:
        return self._guided(self._sample.features)[np.arange(len(self.rows)), self._sample.where.cases]

    def _guided(self, features: Features) -> Floats:
        """Each guide's own part, in the cases where it is read: [setting, case, guide]."""
        guided = np.zeros((len(features.points), self._terrain.case_count, len(self._guides)))
        for index, guide in enumerate(self._guides):
            guided[:, :, index] = guide.own_part.mean(features) * guide.is_read
        return guided

    def imagining(self, features: Features, cases: Ints) -> "MetricModel":
        """As it would be if these settings had read what it expects in these cases."""
        rows = np.flatnonzero(self.is_read[cases])
        features, cases = features[rows], cases[rows]
        cells = np.arange(len(rows)), cases
        readings = self.process.warp.inverse(self._mean(features)[cells])
        hinted, guided = self._hinted(features)[cells], self._guided(features)[cells]
        imagined = copy(self)
        imagined._adopt(self.process.extended(features, cases, readings, hinted, guided))
        return imagined

    def _adopt(self, process: gp.Process) -> None:
        anchor = self._stock if self._nature.is_relative else None
        self.process, self.own_part = process, Predictor(process, self._terrain.shares, anchor)

    def whole(self, features: Features, own: Prediction, guides: Sequence[Prediction]) -> Prediction:
        """From what its own part and those of its guides predict."""
        prediction = replace(own, mean=own.mean + self.process.expected(self._hinted(features)))
        for guide, part, loading in zip(self._guides, guides, self.process.loadings, strict=True):
            prediction = prediction.plus(part, loading * guide.is_read)
        return prediction

    def expected(self, features: Features) -> Floats:
        """The median reading: [setting, case]."""
        return self.readings(self._mean(features))

    def _mean(self, features: Features) -> Floats:
        borrowed = self.process.expected(self._hinted(features)) + self._guided(features) @ self.process.loadings
        return np.asarray(self.own_part.mean(features) + borrowed)

    def readings(self, warped: Floats) -> Floats:
        return self._scale.inverse(self.process.warp.inverse(warped) + self._drift)

    def noise(self, warped: Floats, bench: int | None) -> Floats:
        """The variance of a reading at this level, as warped."""
        hyper, warp = self.process.hyper, self.process.warp
        variance = hyper["noise"] * warp.slopes(warp.inverse(warped)) ** 2 + hyper["scatter"]
        factor = 1.0 if bench is None else hyper["bench_noise"][bench]
        return np.asarray(self._sample.is_noisy * factor * variance + gp.JITTER)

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

    def _exact(self, settings: Ints) -> Floats:
        """The readings that stand for their own setting and case: all if there is no noise, else lone outliers."""
        exact = np.full((len(settings), self._terrain.case_count), np.nan)
        asked, rows = np.nonzero(np.equal.outer(settings, self._settings) & self._is_taken_as_read)
        exact[asked, self._sample.where.cases[rows]] = self._readings[rows]
        return exact

    def known(self, settings: Ints) -> Floats:
        """Values that are beyond doubt, and NaN elsewhere: [setting, case]."""
        known = self._exact(settings)
        if self._nature.is_relative:
            known[settings == self._stock_setting] = np.where(self.has_stock, self.stock, np.nan)
        return known
