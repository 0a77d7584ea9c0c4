"""Which run comes next. All of its state follows from the runs, so replaying a journal rebuilds it."""

import itertools
import math
from collections.abc import Sequence

from labagent import reserve
from labagent.baseline import Baseline
from labagent.blame import Blame
from labagent.budget import Allowance
from labagent.confirmation import Confirmation, Plan
from labagent.optimizers.base import Finalist
from labagent.problem import Problem
from labagent.readings import Readings
from labagent.run import Run
from labagent.search import Search
from labagent.space import Setting
from labagent.stock import Stock

TIME_MARGIN = 1.2  # confirmation must fit even if its runs are slower than the mean so far
SECONDS_TO_PLAN = 5.0
_URGENCY = {"probe": 0, "stock": 1, "confirmation": 2, "search": 2}


class Schedule:
    def __init__(self, problem: Problem, stock: Setting | None, allowance: Allowance, plan: Plan | None) -> None:
        self._problem, self._allowance = problem, allowance
        self.baseline = Baseline(stock, problem.goal_metrics)
        self.readings = Readings(problem, self.baseline)
        self.blame = Blame()
        self.stock = Stock(problem, self.baseline)
        self.search = Search(problem, self.baseline, self.stock)
        self.confirmation: Confirmation | None = None
        self.follow(plan)
        self.parts: dict[str, str | None] = {}
        """The part on each bench that takes runs."""
        self.pending: dict[int, Run] = {}
        self.out: set[int] = set()
        """The pending runs that are being measured."""
        self.issued_runs = self.told_runs = 0
        self.reopened_at = 0
        """The runs that had been taken when a larger budget last let the search go on."""

    def replay(self, runs: Sequence[Run]) -> None:
        for run in runs:
            self.issued(run)
        for run in sorted((run for run in runs if run.status != "pending"), key=lambda run: run.told):
            self.finished(run)

    def issued(self, run: Run) -> None:
        self.issued_runs = run.number
        self.pending[run.number] = run
        self.search.issued(run)
        self.blame.issued(run)
        if confirming := self._confirmation_of(run):
            confirming.issued(run)

    def finished(self, run: Run) -> None:
        self.told_runs += 1
        del self.pending[run.number]
        self.out.discard(run.number)
        self.baseline.observe(run)
        self.stock.observe(run)
        self._allowance.observe(run)
        self.readings.observe(run)
        self.blame.finished(run)
        self.search.finished(run)
        if confirming := self._confirmation_of(run):
            confirming.finished(run)

    def waiting(self, bench: str) -> Run | None:
        """The first run that is journalled and not out. A search run may move to another bench."""
        runs = (
            run
            for run in self.pending.values()
            if run.number not in self.out
            and (run.bench == bench or (run.role == "search" and (run.attempt or run.bench not in self.parts)))
        )
        return min(runs, key=lambda run: (self.blame.must_wait(run), _URGENCY[run.role], run.number), default=None)

    def new_runs(self, bench: str) -> list[Run]:
        number = self.issued_runs + 1
        if self.confirmation:
            return self.confirmation.next_pair(bench, len(self.parts), number, self.room())
        if self.search.ended or (room := self.search_room()) < 1:
            return []
        by_count = self._search_runs_left()
        return self.search.next_runs(bench, number, room, None if math.isinf(by_count) else int(by_count))

    def preface(self, run: Run, bench: str) -> Run | None:
        """A new run that must come before this waiting one."""
        number = self.issued_runs + 1
        if run.role == "search" and self.search.lacks_stock(run, bench):
            return self.search.stock_run(number, run.case, bench)
        return self.blame.probe(run, bench, number)

    def room(self) -> float:
        """How many more runs the budget allows."""
        return min(self._allowance.runs_left(self.issued_runs), self._runs_in_time(self._allowance.seconds_left()))

    def search_room(self) -> float:
        """How many more runs the search may take, and still leave room to confirm."""
        left = self._allowance.seconds_left()
        slack = min(SECONDS_TO_PLAN, 0.1 * (left + self._allowance.elapsed()))
        if math.isinf(in_time := self._runs_in_time(left - slack)):
            return self._search_runs_left()
        kept = self._reserve(self.issued_runs + in_time)
        cases = [case.conditions for case in self._problem.cases]
        moves = sum(itertools.starmap(self._problem.change_cost, zip([cases[-1], *cases], cases, strict=False)))
        return min(self._search_runs_left(), in_time - (TIME_MARGIN * (kept + moves) + len(self.parts) if kept else 0))

    def plan(self, given: Setting | None) -> Plan:
        """How to confirm the given setting, or else the search's best."""
        pairs = reserve.pairs_within(self._problem, self._runs_per_pair, len(self.parts), self.room())
        if given is not None:
            return Plan(Finalist(dict(given), 0.0), pairs, self.issued_runs, given=True)
        first = next(iter(self.search.shortlist()), None)
        if self._is_quiet:
            return Plan(first, min(pairs, reserve.QUIET_PAIRS), self.issued_runs)
        slow = any(condition.cost for condition in self._problem.conditions.values())
        return Plan(first, pairs, self.issued_runs, spends_the_rest=self._search_runs_left() < 1 and not slow)

    def follow(self, plan: Plan | None) -> None:
        """Confirm by this plan; with none, search."""
        self.confirmation = Confirmation(self._problem, self.stock, plan, self.search.shortlist) if plan else None

    @property
    def _runs_per_pair(self) -> int:
        return 1 + (self.baseline.setting is not None)

    @property
    def _is_quiet(self) -> bool:
        return len(self.parts) == 1 and self.baseline.is_quiet(*self.parts)

    def _search_runs_left(self) -> float:
        return self._allowance.runs_left(self.issued_runs) - self._reserve(self._problem.budget.runs or 0)

    def _reserve(self, total_runs: float) -> int:
        """A small addition to a finished campaign's budget is shared out like a small budget."""
        kept, added = self._share_of(total_runs), total_runs - self.reopened_at
        return kept if kept <= 0.7 * added else self._share_of(added)

    def _share_of(self, runs: float) -> int:
        terms = self._problem, self._runs_per_pair, len(self.parts)
        kept = reserve.reserved_runs(*terms, self._is_quiet, runs)
        cases, least = len(self._problem.cases), self.search.optimizer.least_search_runs
        spare = runs - least - cases * (self._runs_per_pair - 1)
        return reserve.pairs_within(*terms, spare) * self._runs_per_pair * cases if least and spare < kept else kept

    def _runs_in_time(self, seconds: float) -> float:
        return self._allowance.runs_in(seconds, len(self.parts) or 1) - len(self.pending)

    def _confirmation_of(self, run: Run) -> Confirmation | None:
        current = self.confirmation and run.role == "confirmation" and run.number > self.confirmation.plan.after_run
        return self.confirmation if current else None
