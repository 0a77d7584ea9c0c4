"""The scale on which a metric's readings are modelled."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labagent.knob import Floats
from labagent.optimizers.auto.features import Ints
from labagent.optimizers.auto.history import Noise
from labagent.optimizers.auto.kernel import Circumstances


@dataclass(frozen=True)
class Nature:
    """What is known of a metric besides its readings."""

    worse: int
    """1 if the goal dislikes high readings, -1 if low ones, 0 if it depends."""
    is_relative: bool
    """Whether the goal compares it with stock's."""
    is_objective: bool
    noise: Noise


class Scale:
    """Puts readings where they add up: in logs if positive, worse when higher, and from stock's level."""

    def __init__(self, readings: Floats, cases: Ints, is_stock: NDArray[np.bool_], count: int, nature: Nature) -> None:
        # A count or an error rate that has reached zero still spans decades.
        is_at_zero = readings.min() == 0 < readings.max() and nature.worse > 0
        self._lift = readings[readings > 0].min() / 10 if is_at_zero else 0.0
        self._least = readings.min() + self._lift
        # Logs of an objective that is to be raised from near zero would promise absurd gains.
        is_raised = nature.is_objective and nature.worse < 0
        self._in_logs = self._least > max(is_raised * 0.02 * readings.max(), 0)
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
            readings = np.log(np.maximum(readings + self._lift, self._least / 100))
        return np.asarray(self._sign * readings - self.levels[cases])

    def inverse(self, scaled: Floats) -> Floats:
        """The last axis holds the cases."""
        readings = self._sign * (scaled + self.levels)
        return np.asarray(np.exp(np.minimum(readings, 300)) - self._lift if self._in_logs else readings)


def without_bench_offsets(scaled: Floats, where: Circumstances, is_stock: NDArray[np.bool_]) -> Floats:
    """Remove what stock shows of each bench's offset, before the warp distorts it. The process finds the rest."""
    benches, cases, stock = where.benches[is_stock], where.cases[is_stock], scaled[is_stock]
    if len(set(benches.tolist())) < 2:
        return scaled
    excess = stock - (np.bincount(cases, stock) / np.maximum(np.bincount(cases), 1))[cases]
    size = where.benches.max() + 1
    offsets = np.bincount(benches, excess, size) / np.maximum(np.bincount(benches, minlength=size), 1)
    return np.asarray(scaled - offsets[where.benches])
