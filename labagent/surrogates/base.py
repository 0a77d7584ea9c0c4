"""What every surrogate offers, and the scale on which the peak matters most."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from labagent.knob import Floats

Indices = NDArray[np.intp]
Progress = Callable[[str, float], None]
"""Hears what is being done, and what share of the whole is done."""


def quiet(activity: str, share: float) -> None:
    """Progress that nobody follows."""


def stage(progress: Progress, start: float, end: float) -> Progress:
    """Progress through one part of a larger job."""
    return lambda activity, share: progress(activity, start + share * (end - start))


class Surrogate(Protocol):
    def predict(self, points: Floats, parts: Indices) -> Floats:
        """The merit at each point of the unit cube (knobs, then conditions), on that row's part.

        Merit is the target, negated if that is minimised: more is always better.
        """


@dataclass(frozen=True)
class Flattening:
    """Merit on a scale that is straight at the top and logarithmic far below it.

    A model fitted on this scale spends little on the low range, where no setting will be chosen.
    """

    top: float
    width: float
    floor: float

    @classmethod
    def of(cls, merit: Floats) -> "Flattening":
        floor, middle, top = np.quantile(merit, [0, 0.5, 0.999]).tolist()
        return cls(top, (top - middle) / 2 or top - floor or 1.0, floor)

    def __call__(self, merit: Floats) -> Floats:
        rise = (merit - self.top) / self.width
        return np.arcsinh(np.minimum(rise, 0)) + np.maximum(rise, 0)

    def undo(self, flat: Floats) -> Floats:
        low = np.clip(flat, self(np.array(self.floor)), 0)
        return np.asarray(self.top + self.width * (np.sinh(low) + np.maximum(flat, 0)))


def peak_weights(merit: Floats) -> Floats:
    """Weights with a mean of 1, by rank: the best rows count some twenty times as much as the worse half."""
    rank = np.searchsorted(np.sort(merit), merit) / len(merit)
    weights = 1 / (1.05 - rank)
    return np.asarray(weights / weights.mean())
