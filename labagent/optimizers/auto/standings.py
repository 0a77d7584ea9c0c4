"""The settings that have been run, ranked by a cautious reading of the model."""

import numpy as np
from scipy.special import ndtr

from labagent.optimizers.auto.model import Model
from labagent.optimizers.auto.outlook import Outlook
from labagent.optimizers.base import Finalist

INSIDE = float(ndtr(1.0))  # the chance that a limit holds, one standard error inside it
WARY = 1.0
CAUTION = 0.5  # standard deviations that are added to the expected loss


class Standings:
    """First those inside every limit, by loss; then those that probably are; then the nearest misses."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.settings = model.settings
        self.outlook = outlook = Outlook(model, model.history.points[model.settings], model.settings)
        self.is_feasible = outlook.weakest >= 0.5
        is_inside = outlook.weakest >= INSIDE
        cautious = outlook.loss + CAUTION * outlook.loss_deviation
        cautious += WARY * -np.expm1(outlook.log_feasible) * np.maximum(self._fallback() - cautious, 0)
        self.order = np.lexsort((np.where(is_inside, cautious, -outlook.log_feasible), ~self.is_feasible, ~is_inside))
        """Places in `settings`, best first."""
        first = self.order[0]
        self.best = float(outlook.loss[first]) if self.is_feasible[first] else None
        """The loss to beat, if any setting is expected to meet the limits."""

    def _fallback(self) -> float:
        """The loss that is left if a finalist is rejected: stock's, or else a poor setting's."""
        history = self.model.history
        if history.stock is None:
            return float(np.quantile(self.outlook.loss, 0.75))
        stock = np.array([history.stock])
        return float(Outlook(self.model, history.points_of(stock), stock).loss[0])

    def finalists(self, count: int) -> list[Finalist]:
        sign, settings = self.model.terrain.problem.goal.sign, self.model.history.settings
        return [
            Finalist(settings[self.settings[at]], sign * float(self.outlook.loss[at]), bool(self.is_feasible[at]))
            for at in self.order[:count]
        ]
