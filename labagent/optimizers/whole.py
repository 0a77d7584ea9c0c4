"""The base of optimizers that think in whole settings: each is measured in every case, then judged."""

import bisect
import math
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from labagent.baseline import Baseline
from labagent.goal import goal_values
from labagent.knob import Floats, Value
from labagent.optimizers.base import Finalist, NoProposal, Optimizer, OptionsT, Proposal, Request
from labagent.problem import Problem
from labagent.run import Run
from labagent.space import Setting

SHORTLIST = 100
STOCK_SHARE = 0.1  # of the runs, at most
LARGEST_SCAN = 2_000_000


@dataclass
class Trial:
    """One setting, across the cases."""

    index: int
    setting: Setting
    runs: dict[int, tuple[Run, dict[str, Any]]] = field(default_factory=dict)
    """By case: the run, and the values that its limits were judged on."""
    losses: dict[int, float] = field(default_factory=dict)
    loss: float = math.inf
    violation: float = 0.0
    """How far it breaks its limits, relative to their size; infinite if it failed."""

    @property
    def rank(self) -> tuple[float, float, int]:
        return self.violation, self.loss, self.index


class WholeSettings(Optimizer[OptionsT]):
    adaptive = True
    """Whether its choices depend on results. If not, it can afford to keep many settings open."""

    def __init__(self, options: OptionsT, problem: Problem, baseline: Baseline) -> None:
        super().__init__(options, problem, baseline)
        self.space = problem.space
        self.size = self.space.size
        """The most settings that it can choose; None if there is no end to them."""
        self.trials: list[Trial] = []
        """Those that have been judged; kept only if it is adaptive, so that collecting data takes no memory."""
        self._open: dict[int, Trial] = {}
        self._judged: set[int] = set()
        self._shortlist: list[Trial] = []
        self._tried: set[tuple[Value | None, ...]] = set()
        self._in_flight: set[tuple[Value | None, ...]] = set()

    @abstractmethod
    def choose(self, index: int, cursor: int, request: Request) -> tuple[Setting, int] | NoProposal:
        """Setting number `index`. `cursor` is its own: what it returned with the setting before."""

    def place(self, index: int, cursor: int, request: Request) -> Proposal | None:
        """A proposal that is a whole trial by itself, if it is collecting data between the cases."""
        return None

    def observe(self, run: Run) -> None:
        if run.role != "search":
            return
        self._tried.add(self.space.key(run.knobs))
        index = run.memo["trial"]
        if index in self._judged:
            return
        trial = self._open.setdefault(index, Trial(index, run.knobs))
        is_last = run.memo.get("alone") or len(trial.runs) + (run.case not in trial.runs) == len(self.problem.cases)
        if run.status != "ok" or not self._score(trial, run, is_last):
            trial.violation = math.inf
        if is_last or math.isinf(trial.violation):
            del self._open[index]
            trial.loss = self.problem.combine(trial.losses) if trial.losses else math.inf
            if self.adaptive:
                self.trials.append(trial)
            self._judged.add(index)
            if math.isfinite(trial.violation + trial.loss):
                bisect.insort(self._shortlist, trial, key=lambda each: each.rank)
                del self._shortlist[SHORTLIST:]

    def propose(self, request: Request) -> Proposal | NoProposal:
        count, cursor = (request.memo["count"], request.memo["cursor"]) if request.memo else (0, 0)
        self._in_flight = {self.space.key(run.knobs) for run in request.pending}
        if alone := self.place(count, cursor, request):
            return alone
        unfinished = self._unfinished(request)
        costs = [self.problem.change_cost(request.conditions, case.conditions) for case in self.problem.cases]
        steps = [(costs[case], index, case) for index, (_, cases) in unfinished.items() for case in cases]
        if not steps or (min(steps)[0] > 0 and self._may_open_another(count, len(unfinished), len(steps), request)):
            choice = self.choose(count, cursor, request)
            if not isinstance(choice, NoProposal):
                memo = {"trial": count, "count": count + 1, "cursor": choice[1]}
                return Proposal(choice[0], costs.index(min(costs)), memo)
            if not steps:
                return NoProposal.WAIT if request.pending else choice
        _, index, case = min(steps)
        return Proposal(unfinished[index][0], case, {"trial": index, "count": count, "cursor": cursor})

    def finalists(self) -> list[Finalist]:
        """The best that is well inside every limit, then safer and bolder ones.

        Its one reading was chosen for being lucky, so it takes two standard errors to be one inside.
        """
        safe = (next((t for t in self._shortlist if min(self._clearance(t).values()) >= n), None) for n in (2, 4, 1))
        trials = {trial.index: trial for trial in (*filter(None, safe), *self._shortlist[:3])}
        return [self._finalist(trial) for trial in trials.values()]

    def is_new(self, setting: Setting) -> bool:
        key = self.space.key(setting)
        return key not in self._tried and key not in self._in_flight and setting != self.baseline.setting

    def first_new(self, points: Floats) -> Setting | None:
        return next(filter(self.is_new, map(self.space.decode, points)), None)

    def any_new(self, rng: np.random.Generator) -> Setting | NoProposal:
        """A random setting that has not been tried, down to the last one of a small space."""
        for count in (1, 64, 4096):
            if setting := self.first_new(self.space.sample(rng, count)):
                return setting
        everything = self.space.grid(0, LARGEST_SCAN)
        return self.first_new(rng.permutation(everything)) or NoProposal.EXHAUSTED

    def _unfinished(self, request: Request) -> dict[int, tuple[Setting, set[int]]]:
        """The cases that each open trial has yet to hand out."""
        cases = set(range(len(self.problem.cases)))
        unfinished = {index: (trial.setting, cases - trial.runs.keys()) for index, trial in self._open.items()}
        for run in request.pending:
            if run.memo["trial"] not in self._judged:
                unfinished.setdefault(run.memo["trial"], (run.knobs, set(cases)))[1].discard(run.case)
        return {index: entry for index, entry in unfinished.items() if entry[1]}

    def _may_open_another(self, count: int, open_trials: int, runs_owed: int, request: Request) -> bool:
        """Rather than move a slow condition, measure more settings where the bench stands."""
        dearest = max(condition.cost for condition in self.problem.conditions.values())
        if (left := request.runs_left) is not None:
            if self._judged and left < dearest and runs_owed < dearest:  # the last few runs are not worth a move
                return True
            cases = len(self.problem.cases)
            stock_runs = 0 if self.baseline.setting is None else cases - 1
            all_fit = self.size and runs_owed + (self.size - count) * cases + stock_runs <= left
            if not all_fit and left < (1 + STOCK_SHARE) * runs_owed + 2 * cases:
                return False
        return open_trials < (min(dearest, 10) if self.adaptive else 10 * dearest)

    def _score(self, trial: Trial, run: Run, is_last: bool) -> bool:
        """False if it is out of the running.

        Limits are judged on the readings as they are; the objective with drift removed.
        """
        goal, baseline, setting = self.problem.goal, self.baseline, run.setting
        bar = self._bar() if is_last else math.inf
        steady = goal_values(baseline.steady(run), baseline.reference(run.case), setting, run.conditions)
        loss = goal.loss_if_read(steady)
        has_bar = math.isfinite(bar)
        if has_bar and loss is not None and bar < self.problem.combine(trial.losses | {run.case: loss}) < math.inf:
            return False
        values = goal_values(run.metrics, baseline.stock(run.bench, run.case), setting, run.conditions)
        margins = [(limit, float(limit.margin(values))) for limit in goal.limits_on(values)]
        broken = [(limit, margin) for limit, margin in margins if not limit.holds(margin)]
        if (has_bar and broken) or not goal.has_value(values):
            return False
        trial.runs[run.case] = run, values
        if loss is not None:
            trial.losses[run.case] = loss if math.isfinite(loss) else float(goal.loss(values))
        for limit, margin in broken:
            trial.violation += max(-margin / (float(limit.scale(values)) or 1.0), 1e-9)
        return True

    def _bar(self) -> float:
        """The loss to beat, within the limits, for a place on a full shortlist.

        Most of a long data set misses it, and is resumed the sooner for not being judged in full.
        """
        is_full = not self.adaptive and len(self._shortlist) == SHORTLIST and not self._shortlist[-1].violation
        return self._shortlist[-1].loss if is_full else math.inf

    def _finalist(self, trial: Trial) -> Finalist:
        clearance = self._clearance(trial)
        riskiest = tuple(sorted(clearance, key=clearance.__getitem__))
        return Finalist(trial.setting, self.problem.goal.sign * trial.loss, trial.violation == 0, riskiest)

    def _clearance(self, trial: Trial) -> dict[int, float]:
        """By case, the least margin in standard errors, taking stock's noise for that of any reading."""
        clearance = dict.fromkeys(trial.runs, math.inf)
        for case, (run, values) in trial.runs.items():
            for limit in self.problem.goal.limits_on(values):
                margin, error = limit.margin(values), limit.error(values, self.baseline.noise(run.bench, case))
                errors = margin / error if error else math.inf if limit.holds(margin) else -math.inf
                clearance[case] = min(clearance[case], errors)
        return clearance
