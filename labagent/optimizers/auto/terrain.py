"""What the models need to know of the problem, worked out once."""

from functools import cache

import numpy as np

from labagent.expression import STOCK
from labagent.optimizers.auto.features import Encoder
from labagent.optimizers.auto.kernel import case_distances
from labagent.optimizers.auto.prior import Prior
from labagent.problem import Problem


class Terrain:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.encode = Encoder(problem.space)
        self.case_count = len(problem.cases)
        self.case_distances = case_distances(problem)
        weights = np.array([case.weight for case in problem.cases])
        self.shares = weights / weights.sum()
        self.conditions = {
            name: np.array(
                [case.conditions[name] for case in problem.cases],
                object if condition.kind == "unordered" else float,
            )
            for name, condition in problem.conditions.items()
        }
        """Each condition's value in each case."""
        self.limits_use_stock = any(name.startswith(STOCK) for limit in problem.goal.limits for name in limit.names)
        self.prior = cache(self._prior)

    def _prior(self, hints: int, benches: int) -> Prior:
        return Prior(self.encode, self.case_count, len(self.conditions), hints, benches)
