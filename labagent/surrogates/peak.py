"""Two ways to make any regressor care about the top of the range."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from labagent.knob import Floats
from labagent.surrogates.base import Flattening, peak_weights

PEAK_SHARE = 0.3
FEWEST_PEAK_ROWS = 10


@dataclass
class PeakWeighted:
    """The low range is flattened, and each row weighs by its rank."""

    estimator: Any

    def fit(self, inputs: Floats, merit: Floats) -> None:
        self._flattening = Flattening.of(merit)
        self.estimator.fit(inputs, self._flattening(merit), sample_weight=peak_weights(merit))

    def predict(self, inputs: Floats) -> Floats:
        return self._flattening.undo(self.estimator.predict(inputs))


@dataclass
class GlobalPlusPeak:
    """A global model finds the high ground, where it is averaged with a second one, fitted only there.

    Rows reach the second by the first's prediction. Chosen by their readings, they would teach it their luck.
    """

    build: Callable[[int], Any]
    """An estimator for so many rows."""

    def fit(self, inputs: Floats, merit: Floats) -> None:
        self._global = self.build(len(merit)).fit(inputs, merit)
        rough = self._global.predict(inputs)
        high = np.argsort(rough)[-max(round(PEAK_SHARE * len(merit)), FEWEST_PEAK_ROWS) :]
        self._ramp = rough[high[[0, len(high) // 3]]]
        self._peak = self.build(len(high)).fit(inputs[high], merit[high])

    def predict(self, inputs: Floats) -> Floats:
        rough = self._global.predict(inputs)
        return np.asarray(rough + np.interp(rough, self._ramp, [0, 0.5]) * (self._peak.predict(inputs) - rough))
