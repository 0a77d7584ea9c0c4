"""Where settings fail: a Gaussian process classifier (probit), approximated by expectation propagation."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import log_ndtr

from labagent.knob import Floats
from labagent.optimizers.auto import gp
from labagent.optimizers.auto.features import Features, Ints
from labagent.optimizers.auto.history import History
from labagent.optimizers.auto.kernel import Circumstances
from labagent.optimizers.auto.predictor import Predictor
from labagent.optimizers.auto.terrain import Terrain
from labagent.optimizers.auto.warp import Warp

BLUR = 0.15  # the width of the border between working and failing
SWEEPS, DAMPING = 7, 0.65
_UNWARPED = Warp(np.array([-1.0, 1.0]), gp.NO_WARP)


class FailureModel:
    """A setting fails in a case where a hidden function is above zero."""

    def __init__(self, terrain: Terrain, history: History, rows: Ints, hints: Sequence["FailureModel"]) -> None:
        rows = rows[np.argsort(history.case[rows], kind="stable")]
        self._terrain, self._hints = terrain, hints
        self._settings, self._cases = history.setting[rows], history.case[rows]
        self._signs = np.where(history.worked[rows], -1.0, 1.0)
        self._is_tried = np.bincount(self._cases, minlength=terrain.case_count) > 0
        self._prior = terrain.prior(len(hints), benches=1)
        features, zeros = terrain.encode(history.points[self._settings]), np.zeros(len(rows))
        where = Circumstances(self._cases, zeros.astype(np.intp), zeros)
        hinted = self._hinted(features)[np.arange(len(rows)), self._cases]
        self._sample = gp.Sample(
            features=features,
            where=where,
            readings=self._signs,
            hints=hinted,
            guides=np.zeros((len(rows), 0)),
            doubts=zeros + 1,
            case_distances=terrain.case_distances,
            is_noisy=False,
            is_warped=False,
            warp=_UNWARPED,
        )

    def fit(self, causes: Sequence[float], steps: int) -> Floats:
        start = self._prior.padded(causes)
        return gp.fit(self._stand_ins(start), self._prior, start, steps // 2)

    def condition(self, causes: Sequence[float]) -> None:
        padded = self._prior.padded(causes)
        self._process = gp.Process(self._stand_ins(padded), self._prior, padded)
        self._predictor = Predictor(self._process, self._terrain.shares, None)

    def log_working(self, features: Features, settings: Ints | None) -> Floats:
        """The log of the chance that a run works: [setting, case]. `settings` as in `MetricModel.forecast`."""
        prediction = self._predictor(features)
        mean = prediction.mean + self._process.expected(self._hinted(features))
        logs = log_ndtr(-mean / np.hypot(prediction.deviation, BLUR)) * self._is_tried
        if settings is not None:
            asked, rows = np.nonzero(np.equal.outer(settings, self._settings))
            logs[asked, self._cases[rows]] = 0.0
        return np.asarray(logs)

    def _hinted(self, features: Features) -> Floats:
        """[setting, case, hint]"""
        hinted = np.zeros((len(features.points), self._terrain.case_count, len(self._hints)))
        for index, hint in enumerate(self._hints):
            hinted[:, :, index] = hint._predictor.mean(features) + hint._process.expected(hint._hinted(features))
        return hinted

    def _stand_ins(self, causes: Floats) -> gp.Sample:
        """Readings, each with its own doubt, that move the process as the outcomes do."""
        process = gp.Process(self._sample, self._prior, causes)
        covariance, expected = process.covariance, process.expected(self._sample.hints)
        precisions, pulls = np.ones(len(expected)), self._signs.copy()
        for _ in range(SWEEPS):
            inverse, _ = gp.invert(covariance + np.diag(1 / precisions))
            # What all the other outcomes say of each.
            variance = np.maximum(1 / inverse.diagonal() - 1 / precisions, 1e-6)
            mean = pulls / precisions - inverse @ (pulls / precisions - expected) / inverse.diagonal()
            width = np.sqrt(variance + BLUR**2)
            agreement = self._signs * mean / width
            ratio = np.exp(-0.5 * (agreement**2 + np.log(2 * np.pi)) - log_ndtr(agreement))
            curvature = ratio * (agreement + ratio) / width**2
            precision = np.maximum(curvature / (1 - variance * curvature), 1e-4)
            pull = precision * mean + self._signs * ratio / width * (1 + precision * variance)
            precisions += DAMPING * (precision - precisions)
            pulls += DAMPING * (pull - pulls)
        return replace(self._sample, readings=pulls / precisions, doubts=1 / precisions)
