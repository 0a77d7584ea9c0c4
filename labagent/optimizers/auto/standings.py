"""The settings that have been run, ranked by a cautious reading of the model."""

import numpy as np
from scipy.special import ndtr

from labagent.optimizers.auto.model import Model
from labagent.optimizers.auto.outlook import Outlook
from labagent.optimizers.base import Finalist

INSIDE = float(ndtr(1.0))  # the chance that a limit holds, one standard error inside it
CAUTION = 1.0  # standard deviations that are added to the expected loss


class Standings:
    """First those inside every limit, by loss; then those that probably are; then the nearest misses.

    The risk of rejection is reckoned as if confirmation read `wariness` standard deviations worse than expected.
    """

    def __init__(self, model: Model, wariness: float = 0.0) -> None:
        self.model = model
        self.settings = model.settings
        self.outlook = outlook = Outlook(model, model.history.points[model.settings], model.settings)
        self.is_feasible = outlook.weakest >= 0.5
        is_inside = outlook.weakest >= INSIDE
        at_stake = np.maximum(self._fallback() - outlook.loss, 0)
        self.risks = outlook.chance_of_rejection(wariness)
        expected = outlook.loss + self.risks * at_stake
        cautious = expected + CAUTION * outlook.loss_deviation
        self.order = np.lexsort((np.where(is_inside, cautious, -outlook.log_feasible), ~self.is_feasible, ~is_inside))
        """Places in `settings`, best first."""
        first = self.order[0]
        self.best = float(expected[first]) if self.is_feasible[first] else None
        """The loss to beat, if any setting is expected to meet the limits."""

    def _fallback(self) -> float:
        """The loss that is left if a finalist is rejected: stock's if stock will do, or else a very poor one."""
        history = self.model.history
        if history.stock is not None:
            indices = np.array([history.stock])
            stock = Outlook(self.model, history.points_of(indices), indices)
            if stock.weakest[0] >= 0.5:
                return float(stock.loss[0])
        return float(self.outlook.loss.max() + np.ptp(self.outlook.loss))

    def finalists(self, count: int) -> list[Finalist]:
        sign, settings = self.model.terrain.problem.goal.sign, self.model.history.settings
        return [
            Finalist(
                settings[self.settings[at]],
                sign * float(self.outlook.loss[at]),
                bool(self.is_feasible[at]),
                self.outlook.riskiest(at),
            )
            for at in self.order[:count]
        ]
