"""What a process predicts of other settings, in every case."""

from dataclasses import dataclass

import numpy as np

from labagent.knob import Floats
from labagent.optimizers.auto.features import Features
from labagent.optimizers.auto.gp import Process
from labagent.optimizers.auto.kernel import SettingKernel


@dataclass(frozen=True)
class Prediction:
    """Of the warped metric."""

    mean: Floats
    """[setting, case]"""
    deviation: Floats
    """[setting, case]"""
    unison: Floats
    """[setting]: 1 if the cases' errors all move together, and less as they cancel in the mean."""

    def plus(self, other: "Prediction", factors: Floats) -> "Prediction":
        """With a multiple of an independent prediction added; `factors` are by case."""
        own, added = self.deviation**2, (factors * other.deviation) ** 2
        together = self.unison**2 * own.sum(axis=1) + other.unison**2 * added.sum(axis=1)
        unison = np.sqrt(together / (own + added).sum(axis=1))
        return Prediction(self.mean + factors * other.mean, np.sqrt(own + added), unison)


class Predictor:
    """Predicts what hints and guides leave unexplained, in every case at about the cost of one.

    With an `anchor` (a single setting), deviations are those of the difference from it. `shares` are the
    cases' weights in the mean.
    """

    def __init__(self, process: Process, shares: Floats, anchor: Features | None) -> None:
        self._process, self._shares, self._anchor = process, shares, anchor
        sample = process.sample
        cases = sample.where.cases
        views = np.vstack([np.eye(len(shares)), shares])  # each case, then their mean
        self._links = views @ process.cases.matrix
        self._variances = np.einsum("vc,vc->v", self._links, views)
        self._mean_weights = self._links[:-1, cases].T * process.weights[:, None]
        self._levels = sample.offsets[:, cases] @ process.weights
        self._read, self._starts = np.unique(cases, return_index=True)
        # The part of each view's covariance with the readings that is the same for every setting.
        if anchor is None:
            fixed = (views @ sample.offsets)[:, cases]
            fixed_variance = np.einsum("vc,vc->v", views @ sample.offsets, views)
        else:
            covariance, variance = process.settings.against(anchor)
            fixed, fixed_variance = -covariance * self._links[:, cases], variance * self._variances
            self._anchor_kernel = SettingKernel(process.hyper, anchor)
        solved = fixed @ process.precision
        self._fixed_variance = fixed_variance - np.einsum("vn,vn->v", solved, fixed)
        self._cross_weights = 2 * (solved * self._links[:, cases]).T

    def mean(self, features: Features) -> Floats:
        return self._mean(self._process.settings.against(features)[0])

    def __call__(self, features: Features) -> Prediction:
        covariance, own = self._process.settings.against(features)
        if self._anchor is not None:
            own = own - 2 * self._anchor_kernel.against(features)[0][:, 0]
        variance = np.outer(own, self._variances) + self._fixed_variance
        variance -= covariance @ self._cross_weights + self._explained(covariance)
        deviation = np.sqrt(np.maximum(variance, 1e-12))
        unison = np.minimum(deviation[:, -1] / (deviation[:, :-1] @ self._shares), 1)
        return Prediction(self._mean(covariance), deviation[:, :-1], unison)

    def _mean(self, covariance: Floats) -> Floats:
        return np.asarray(covariance @ self._mean_weights + self._levels)

    def _explained(self, covariance: Floats) -> Floats:
        """The variance that the readings remove, summed block by block of cases: [setting, view]."""
        precision, links = self._process.precision, self._links[:, self._read]
        explained = np.zeros((len(covariance), len(links)))
        for block, (start, stop) in enumerate(zip(self._starts, [*self._starts[1:], None], strict=True)):
            products = covariance[:, start:stop] @ precision[start:stop, start:]
            products *= covariance[:, start:]
            by_block = np.add.reduceat(products, self._starts[block:] - start, axis=1)
            by_block[:, 1:] *= 2  # the blocks below the diagonal mirror these
            explained += by_block @ (links[:, block:] * links[:, block, None]).T
        return explained
