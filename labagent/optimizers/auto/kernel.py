"""How alike two settings are, two cases, and the errors of two readings.

Each class holds one covariance matrix. Given the gradient of a loss by that matrix, `gradients` returns the
gradients by the logs of its hyperparameters.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from labagent.knob import Floats
from labagent.optimizers.auto.features import Features, Ints
from labagent.problem import Problem

Hyper = dict[str, Floats]
WANDER_RUNS = 60.0  # the time scale of drift, in runs of one bench


class SettingKernel:
    """Effects of single knobs + their products in pairs + a smooth (Matérn 5/2) and a rough joint term."""

    def __init__(self, hyper: Hyper, features: Features) -> None:
        self._smooth, self._rough, self._pairs = (hyper[name].item() for name in ("smooth", "rough", "pairs"))
        self._scales = np.sqrt(5 * hyper["apart"]), np.sqrt(hyper["effects"])
        self._apart, self._effects = self._scaled(features)
        self._lengths = _squares(self._apart)

    @cached_property
    def matrix(self) -> Floats:
        return self._combine(*self._terms)

    def against(self, features: Features) -> tuple[Floats, Floats]:
        """The covariance of other settings (rows) with ours (columns), and their own variances."""
        apart, effects = self._scaled(features)
        additive = _squares(effects)
        variances = self._smooth + self._rough + additive * (1 + self._pairs * additive)
        return self._combine(*self._terms_against(apart, effects)), variances

    def gradients(self, by_matrix: Floats) -> Hyper:
        additive, distance, decay = self._terms
        by_additive = by_matrix * additive
        by_decay = by_matrix * decay
        # A column in which two settings are equal has no gradient, however steep the rough term is there.
        steepness = self._smooth / 6 * (1 + distance) + self._rough * decay / np.maximum(distance, 1e-4)
        by_square = by_decay * steepness
        spread = by_square.sum(axis=1) @ self._apart**2 - _column_dots(self._apart, by_square @ self._apart)
        return {
            "apart": -2 * spread,
            "effects": _column_dots(self._effects, (by_matrix + 2 * self._pairs * by_additive) @ self._effects),
            "smooth": self._smooth * np.vdot(by_decay, 1 + distance * (1 + distance / 3)),
            "rough": self._rough * np.vdot(by_decay, decay),
            "pairs": self._pairs * np.vdot(by_additive, additive),
        }

    @cached_property
    def _terms(self) -> tuple[Floats, Floats, Floats]:
        return self._terms_against(self._apart, self._effects)

    def _scaled(self, features: Features) -> tuple[Floats, Floats]:
        return features.apart * self._scales[0], features.effects * self._scales[1]

    def _terms_against(self, apart: Floats, effects: Floats) -> tuple[Floats, Floats, Floats]:
        squares = (-2 * apart) @ self._apart.T
        squares += self._lengths
        squares += _squares(apart)[:, None] - 1e-12  # so that rounding leaves equal settings at distance 0
        distance = np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
        return effects @ self._effects.T, distance, np.exp(-distance)

    def _combine(self, additive: Floats, distance: Floats, decay: Floats) -> Floats:
        """In place where it can be: this is the optimizer's innermost loop."""
        total = distance * (self._smooth / 3)
        total += self._smooth
        total *= distance
        total += self._smooth
        total += self._rough * decay
        total *= decay
        total += additive
        total += self._pairs * np.square(additive)
        return total


def case_distances(problem: Problem) -> Floats:
    """Squared distances between cases: [case, case, condition]."""
    distances = np.zeros((len(problem.cases), len(problem.cases), len(problem.conditions)))
    for index, (name, condition) in enumerate(problem.conditions.items()):
        places = condition.to_unit([case.conditions[name] for case in problem.cases])
        gaps = np.subtract.outer(places, places) / (np.ptp(places) or 1)
        distances[:, :, index] = gaps != 0 if condition.kind == "unordered" else gaps**2
    return distances


class CaseKernel:
    """Each case has its own sensitivity; part of every effect is common, and the rest fades with distance."""

    def __init__(self, hyper: Hyper, distances: Floats) -> None:
        self._distances, self._weights = distances, hyper["condition"]
        self._common = hyper["sharing"].item() / (1 + hyper["sharing"].item())
        self._scales = np.outer(hyper["case_scale"], hyper["case_scale"])
        self._nearness = np.exp(-2 * distances @ self._weights)
        self.matrix: Floats = self._scales * (self._common + (1 - self._common) * self._nearness)

    def gradients(self, by_matrix: Floats) -> Hyper:
        by_particular = by_matrix * self._scales * (1 - self._common)
        by_distance = (by_particular * self._nearness).ravel() @ self._distances.reshape(by_matrix.size, -1)
        return {
            "case_scale": 2 * (by_matrix * self.matrix).sum(axis=1),
            "sharing": self._common * np.vdot(by_particular, 1 - self._nearness),
            "condition": -2 * self._weights * by_distance,
        }


@dataclass(frozen=True)
class Circumstances:
    """Where and when each reading was taken."""

    cases: Ints
    benches: Ints
    ages: Floats
    """In runs of its bench since then."""

    @cached_property
    def patterns(self) -> dict[str, Floats]:
        """The shapes of the errors that readings share. Each averages to nothing over the readings."""
        same_bench = np.equal.outer(self.benches, self.benches)
        times = self.ages / WANDER_RUNS
        shapes = {
            "wander": same_bench * np.exp(-np.abs(np.subtract.outer(times, times))),
            "trend": same_bench * np.outer(times, times),
            "bench": same_bench * 1.0,
        }
        return {name: _centred(shape) for name, shape in shapes.items()}


class ErrorKernel:
    """Noise by case and by bench, drift, and the benches' offsets. `slopes` carries them through the warp."""

    def __init__(self, hyper: Hyper, where: Circumstances, slopes: Floats, is_noisy: bool) -> None:
        self._hyper, self._where = hyper, where
        self._by_bench = is_noisy * hyper["bench_noise"][where.benches]
        self._noise = self._by_bench * hyper["noise"][where.cases] * slopes**2
        self._scatter = self._by_bench * hyper["scatter"]
        self._slopes = np.outer(slopes, is_noisy * slopes)
        self.shared: Floats = self._slopes * sum(hyper[name] * shape for name, shape in where.patterns.items())
        self.matrix = self.shared.copy()
        self.matrix[np.diag_indices_from(self.matrix)] += self._noise + self._scatter

    def gradients(self, by_matrix: Floats) -> tuple[Hyper, Floats]:
        """Also the gradient by the log of each slope."""
        hyper, where = self._hyper, self._where
        noise, scatter = by_matrix.diagonal() * self._noise, by_matrix.diagonal() * self._scatter
        by_shape = by_matrix * self._slopes
        gradients = {name: hyper[name] * np.vdot(by_shape, shape) for name, shape in where.patterns.items()}
        gradients["noise"] = np.bincount(where.cases, noise, len(hyper["noise"]))
        gradients["bench_noise"] = np.bincount(where.benches, noise + scatter, len(hyper["bench_noise"]))
        gradients["scatter"] = scatter.sum()
        return gradients, 2 * (noise + _column_dots(by_matrix, self.shared))


def _centred(matrix: Floats) -> Floats:
    means = matrix.mean(axis=0)
    return np.asarray(matrix - means - means[:, None] + means.mean())


def _squares(rows: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def _column_dots(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", left, right))
