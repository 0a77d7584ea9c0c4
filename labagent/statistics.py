"""Student's intervals for confirmation runs. A `risk` is the chance of error on each side."""

import math
from collections.abc import Sequence

import numpy as np

from labagent.result import Estimate

RISK = 0.025
Sample = Sequence[float]


def standard_error(sample: Sample) -> float:
    return float(np.std(sample, ddof=1)) / math.sqrt(len(sample))


def mean_of(samples: Sequence[Sample], weights: Sequence[float], risk: float = RISK) -> Estimate:
    """The weighted mean of several cases, each with its own noise (Welch and Satterthwaite)."""
    from scipy.special import stdtrit

    shares = np.divide(weights, sum(weights))
    mean = float(shares @ [np.mean(sample) for sample in samples])
    if min(map(len, samples)) < 2:
        return Estimate(mean, None)
    errors = shares * [standard_error(sample) for sample in samples]
    error = math.hypot(*errors)
    if error == 0:
        return Estimate(mean, (mean, mean))
    freedom = 1 / np.sum((errors / error) ** 4 / [len(sample) - 1 for sample in samples])
    reach = float(stdtrit(freedom, 1 - risk)) * error
    return Estimate(mean, (mean - reach, mean + reach))


def estimate(sample: Sample, risk: float = RISK) -> Estimate:
    return mean_of([sample], [1.0], risk)


def largest_of(samples: Sequence[Sample], risk: float = RISK) -> Estimate:
    """The largest of several cases' means, with the risk split among them."""
    estimates = [estimate(sample, risk / len(samples)) for sample in samples]
    mean = max(each.mean for each in estimates)
    intervals = [each.interval for each in estimates if each.interval]
    if len(intervals) < len(estimates):
        return Estimate(mean, None)
    return Estimate(mean, (max(low for low, _ in intervals), max(high for _, high in intervals)))


def scaled(value: Estimate, sign: float) -> Estimate:
    ends = sorted(sign * end + 0.0 for end in value.interval or ())
    return Estimate(sign * value.mean + 0.0, (ends[0], ends[1]) if ends else None)
