"""Squeezes bad readings together, so that the model spends its effort on telling good ones apart."""

import numpy as np

from labagent.knob import Floats

KNEE_QUANTILE = 0.1


class Warp:
    """Straight up to a knee among the best readings, logarithmic beyond, then standardized.

    `readings` are worse when higher. `softness` is how far past the knee the slope has halved, in their
    standard deviations: a large one leaves them as they are.
    """

    def __init__(self, readings: Floats, softness: float) -> None:
        rank = int(KNEE_QUANTILE * (len(readings) - 1))
        self._knee = np.partition(readings, rank)[rank]
        self._reach = softness * (readings.std() or 1.0)
        bent = self._bend(readings)
        self._centre, self._spread = bent.mean(), bent.std() or self._reach / softness
        standard = (bent - self._centre) / self._spread
        change = self._bend_change(readings) / self._spread
        self._centre_change = change.mean()
        self.spread_change = float(standard @ change) / len(readings)
        """The derivative of the log of the spread by the log of the softness."""
        self.unit = float(self._spread)
        """What a step of 1 is worth in readings, among the best."""

    def __call__(self, readings: Floats) -> Floats:
        return np.asarray((self._bend(readings) - self._centre) / self._spread)

    def inverse(self, warped: Floats) -> Floats:
        bent = warped * self._spread + self._centre
        beyond = self._reach * np.expm1(np.clip(bent / self._reach, 0, 30))
        return np.asarray(self._knee + np.minimum(bent, 0) + beyond)

    def slopes(self, readings: Floats) -> Floats:
        """Relative to the slope among the best."""
        return np.asarray(1 / (1 + np.maximum(readings - self._knee, 0) / self._reach))

    def change(self, readings: Floats) -> Floats:
        """The derivative of the warped readings by the log of the softness."""
        own = self._bend_change(readings) / self._spread
        return np.asarray(own - self._centre_change - self(readings) * self.spread_change)

    def _bend(self, readings: Floats) -> Floats:
        excess = readings - self._knee
        return np.asarray(np.minimum(excess, 0) + self._reach * np.log1p(np.maximum(excess, 0) / self._reach))

    def _bend_change(self, readings: Floats) -> Floats:
        ratio = np.maximum(readings - self._knee, 0) / self._reach
        return np.asarray(self._reach * (np.log1p(ratio) - ratio / (1 + ratio)))
