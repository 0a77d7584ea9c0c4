"""Student's intervals for confirmation runs. A `risk` is the chance of error on each side."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from labagent.knob import Floats
from labagent.result import Estimate

RISK = 0.025
MOST_BORROWED_FREEDOM = 4
Sample = Sequence[float]


def standard_error(sample: Sample) -> float:
    """By hypot, since the squares of very large or small objectives leave the range of floats."""
    return math.hypot(*np.subtract(sample, np.mean(sample))) / math.sqrt(len(sample) * (len(sample) - 1))


def mean_of(samples: Sequence[Sample], weights: Sequence[float], risk: float = RISK) -> Estimate:
    """The weighted mean of several cases, each with its own noise (Welch and Satterthwaite)."""
    shares = np.divide(weights, sum(weights))
    mean = float(shares @ [np.mean(sample) for sample in samples])
    if min(map(len, samples)) < 2:
        return Estimate(mean, None)
    errors = shares * [standard_error(sample) for sample in samples]
    error = math.hypot(*errors)
    if error == 0:
        return Estimate(mean, (mean, mean))
    freedom = 1 / np.sum((errors / error) ** 4 / [len(sample) - 1 for sample in samples])
    reach = float(_student(freedom, risk)) * error
    return Estimate(mean, (mean - reach, mean + reach))


def estimate(sample: Sample, risk: float = RISK) -> Estimate:
    return mean_of([sample], [1.0], risk)


def largest_of(samples: Sequence[Sample], risk: float = RISK) -> Estimate:
    """The largest of several cases' means, with the risk split among them.

    Two or three pairs say little of a case's noise. If it is taken to be no quieter than the average case,
    it may borrow a few degrees of freedom from the others.
    """
    means = np.array([np.mean(sample) for sample in samples])
    freedom = np.array([len(sample) - 1 for sample in samples])
    if not freedom.min():
        return Estimate(float(means.max()), None)
    errors = np.array([standard_error(sample) for sample in samples])
    borrowed = np.minimum(freedom.sum() - freedom, MOST_BORROWED_FREEDOM)
    alone = _student(freedom, risk / len(samples)) * errors
    average = math.hypot(*errors) / math.sqrt(len(errors))
    together = _student(freedom + borrowed, risk / len(samples)) * np.maximum(errors, average)
    reach = np.minimum(alone, together)
    return Estimate(float(means.max()), (float((means - reach).max()), float((means + reach).max())))


def scaled(value: Estimate, sign: float) -> Estimate:
    ends = sorted(sign * end + 0.0 for end in value.interval or ())
    return Estimate(sign * value.mean + 0.0, (ends[0], ends[1]) if ends else None)


def _student(freedom: ArrayLike, risk: float) -> Floats:
    from scipy.special import stdtrit

    return np.asarray(stdtrit(np.asarray(freedom, dtype=float), 1 - risk))
