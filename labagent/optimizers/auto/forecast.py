"""A prediction of one metric, read in the metric's own units."""

from dataclasses import dataclass, replace

import numpy as np

from labagent.knob import Floats
from labagent.optimizers.auto.metric import MetricModel
from labagent.optimizers.auto.predictor import Prediction


@dataclass(frozen=True)
class Forecast:
    """One metric, for some settings in every case."""

    model: MetricModel
    prediction: Prediction
    known: Floats | None
    """Values that are beyond doubt, and NaN elsewhere: [setting, case]."""

    def at(self, steps: Floats | float) -> Floats:
        """What it reads so many standard deviations from the mean."""
        values = self.model.readings(self.prediction.mean + steps * self.prediction.deviation)
        return values if self.known is None else np.where(np.isnan(self.known), values, self.known)

    def moved(self, steps: Floats | float, factor: Floats | float) -> "Forecast":
        """The mean moved by so many standard deviations, and the deviation scaled."""
        mean, deviation = self.prediction.mean, self.prediction.deviation
        moved = replace(self.prediction, mean=mean + steps * deviation, deviation=factor * deviation)
        return replace(self, prediction=moved)

    def tightened(self) -> "Forecast":
        """Worse by the doubt left after a run and in confirmation: closer to a limit, a setting is of no use."""
        noise = self.model.noise(self.prediction.mean, None)
        doubt = 1 / (1 / self.prediction.deviation**2 + 1 / noise) + self.model.confirmation_share * noise
        mean = self.prediction.mean + self.model.is_one_sided * np.sqrt(doubt)
        return replace(self, prediction=replace(self.prediction, mean=mean))

    def as_confirmed(self, wariness: float) -> "Forecast":
        """Of the mean of the confirmation runs rather than of the truth, and worse by so many deviations."""
        noise = self.model.confirmation_share * self.model.noise(self.prediction.mean, None)
        deviation = np.sqrt(self.prediction.deviation**2 + noise)
        mean = self.prediction.mean + self.model.is_one_sided * wariness * deviation
        return replace(self, prediction=replace(self.prediction, mean=mean, deviation=deviation))

    def clarity(self, bench: int | None) -> Floats:
        """The share of the uncertainty that one more run on that bench would remove: [setting, case]."""
        noise = self.model.noise(self.prediction.mean, bench)
        clarity = 1 - np.sqrt(noise / (noise + self.prediction.deviation**2))
        return np.asarray(clarity if self.known is None else clarity * np.isnan(self.known))
