"""Which cases a bench may turn to now, given what a change of conditions costs."""

import numpy as np

from labagent.knob import Floats
from labagent.optimizers.auto.history import History
from labagent.optimizers.base import Request
from labagent.problem import Problem

DWELL = 2.0  # a change is made only after this many times its cost has been spent on runs
VISITS = 2  # however dear the changes, a budget pays for so many rounds of the slow conditions


class CaseCosts:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        slow = [name for name, condition in problem.conditions.items() if condition.cost]
        self._stations = len({tuple(case.conditions[name] for name in slow) for case in problem.cases})

    def costs(self, request: Request) -> Floats:
        """Of changing to each case, in runs."""
        return np.array(
            [self._problem.change_cost(request.conditions, case.conditions) for case in self._problem.cases]
        )

    def appeal(self, request: Request, history: History) -> Floats:
        """For each case, from 1 if it costs nothing to reach, to 0 if it is too early to go there."""
        costs = self.costs(request)
        if not costs.any() or costs.all():
            return np.asarray(1 / (1 + costs - costs.min()))
        cases = history.case[history.bench == history.benches.get(request.bench)]
        away = np.flatnonzero(costs[cases])
        dwelt = len(cases) - (away[-1] + 1 if len(away) else 0)
        due = DWELL * costs
        if request.runs_left is not None:
            runs = len(cases) + request.runs_left / max(len(history.benches), 1)
            due = np.minimum(due, runs / (VISITS * self._stations))
        return np.asarray((dwelt >= due) / (1 + costs / max(dwelt, 1)))
