"""A Gaussian process over (setting, case) for one metric: its evidence and its fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack
from scipy.optimize import minimize

from labagent.knob import Floats
from labagent.optimizers.auto.features import Features, Ints
from labagent.optimizers.auto.kernel import CaseKernel, Circumstances, ErrorKernel, SettingKernel
from labagent.optimizers.auto.prior import Prior
from labagent.optimizers.auto.warp import Warp

JITTER = 1e-6
NO_WARP = 1e6
CASE_OFFSET = 0.5  # the prior variance of each case's own level, and of the level that they share


@dataclass(frozen=True, kw_only=True)
class Sample:
    """Readings of one metric, in order of case."""

    features: Features
    where: Circumstances
    readings: Floats
    hints: Floats
    """What each earlier campaign expects of each reading: [reading, campaign]."""
    guides: Floats
    """What other metrics do at each reading; this one may follow each in proportion: [reading, guide]."""
    doubts: Floats
    """Further variance of each reading, after warping; outliers have some."""
    case_distances: Floats
    is_noisy: bool
    is_warped: bool
    warp: Warp | None = None
    """To use in place of one that is fitted to the readings."""

    @cached_property
    def membership(self) -> Floats:
        """[reading, case]"""
        return np.eye(len(self.case_distances))[self.where.cases]

    @cached_property
    def offsets(self) -> Floats:
        """The covariance of the cases' levels."""
        return CASE_OFFSET * (1 + np.eye(len(self.case_distances)))


class Process:
    """The process at given hyperparameters, conditioned on a sample."""

    def __init__(self, sample: Sample, prior: Prior, causes: Floats) -> None:
        self.sample, self._prior, self.causes = sample, prior, causes
        self.hyper = hyper = prior.values(causes)
        self.warp = sample.warp or Warp(sample.readings, hyper["softness"].item() if sample.is_warped else NO_WARP)
        self.slopes = self.warp.slopes(sample.readings)
        self.settings = SettingKernel(hyper, sample.features)
        self.cases = CaseKernel(hyper, sample.case_distances)
        self.errors = ErrorKernel(hyper, sample.where, self.slopes, sample.is_noisy)
        self._between_cases = self._spread_out(self.cases.matrix)
        self.covariance = self.settings.matrix * self._between_cases + self._spread_out(sample.offsets)
        leanings = sample.guides / max(sample.guides.shape[1], 1)
        covariance = self.covariance + self.errors.matrix + leanings @ sample.guides.T
        covariance[np.diag_indices_from(covariance)] += JITTER + sample.doubts
        self.precision, self._log_determinant = invert(covariance)
        self.residuals = self.warp(sample.readings) - self.expected(sample.hints)
        self.weights = self.precision @ self.residuals
        self.loadings = self.weights @ leanings
        """How much it moves with each guide."""

    def expected(self, hints: Floats) -> Floats:
        """The prior mean, from hints along the last axis."""
        return self.warp(hints) @ self.hyper["hint"]

    def loss(self) -> float:
        """Minus the log of the evidence for the unwarped readings and of the prior, up to a constant."""
        stretch = np.log(self.slopes).sum() - len(self.slopes) * np.log(self.warp.unit)
        misfit = self.residuals @ self.weights + self._log_determinant + self.causes @ self.causes
        return float(misfit / 2 - stretch)

    def gradient(self) -> Floats:
        """Of the loss, by the causes."""
        sample, warp = self.sample, self.warp
        by_matrix = (self.precision - np.outer(self.weights, self.weights)) / 2
        gradients, by_slopes = self.errors.gradients(by_matrix)
        gradients |= self.settings.gradients(by_matrix * self._between_cases)
        gradients |= self.cases.gradients(sample.membership.T @ (by_matrix * self.settings.matrix) @ sample.membership)
        gradients["hint"] = -self.weights @ warp(sample.hints)
        moved = warp.change(sample.readings) - warp.change(sample.hints) @ self.hyper["hint"]
        by_softness = self.weights @ moved + (by_slopes - 1) @ (1 - self.slopes) + len(moved) * warp.spread_change
        gradients["softness"] = sample.is_warped * by_softness
        return self._prior.pull_back(gradients) + self.causes

    def surprises(self) -> Floats:
        """How many standard deviations each reading lies from what all the others predict."""
        return np.asarray(self.weights / np.sqrt(self.precision.diagonal()))

    def misses(self) -> tuple[Floats, Floats, Floats]:
        """For each reading: how far it lies from what the others predict, the part that is no error, the variance."""
        variances = 1 / self.precision.diagonal()
        misses = self.weights * variances
        return misses, misses - self.errors.matrix @ self.weights - self.sample.doubts * self.weights, variances

    def extended(self, features: Features, cases: Ints, readings: Floats, hints: Floats, guides: Floats) -> "Process":
        """With these readings too, as if just taken on the first bench."""
        old, zeros = self.sample, np.zeros(len(cases), dtype=np.intp)
        order = np.argsort(np.append(old.where.cases, cases), kind="stable")

        def joined(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
            return np.concatenate([first, second])[order]

        sample = replace(
            old,
            features=old.features.joined(features)[order],
            where=Circumstances(
                joined(old.where.cases, cases),
                joined(old.where.benches, zeros),
                joined(old.where.ages, zeros),
            ),
            readings=joined(old.readings, readings),
            hints=joined(old.hints, hints),
            guides=joined(old.guides, guides),
            doubts=joined(old.doubts, zeros),
            warp=self.warp,
        )
        return Process(sample, self._prior, self.causes)

    def drift(self) -> float:
        """How far the benches now read, on average, from their mean over the sample."""
        where = self.sample.where
        by_age = np.argsort(where.ages, kind="stable")
        latest = by_age[np.unique(where.benches[by_age], return_index=True)[1]]
        return self.warp.unit * float(np.mean(self.errors.shared[latest] @ self.weights / self.slopes[latest]))

    def _spread_out(self, by_case: Floats) -> Floats:
        """From [case, case] to [reading, reading]."""
        cases = self.sample.where.cases
        return by_case if len(by_case) == 1 else by_case[cases][:, cases]


def fit(sample: Sample, prior: Prior, start: Floats, steps: int) -> Floats:
    """Move the causes toward their most probable values."""

    def loss_and_gradient(causes: Floats) -> tuple[float, Floats]:
        try:
            process = Process(sample, prior, causes)
        except np.linalg.LinAlgError:
            return 1e9, causes
        return process.loss(), process.gradient()

    options: Any = {"maxiter": steps, "maxfun": 2 * steps, "ftol": 1e-5, "gtol": 0.05}
    return np.asarray(minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x)


def invert(covariance: Floats) -> tuple[Floats, float]:
    """The inverse and the log of the determinant."""
    factor, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    if failed or not np.isfinite(factor.diagonal()).all():
        raise np.linalg.LinAlgError("the covariance is not positive definite")
    log_determinant = 2 * float(np.log(factor.diagonal()).sum())
    root, _ = lapack.dtrtri(factor, lower=True, overwrite_c=True)
    return root.T @ root, log_determinant
