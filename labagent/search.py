"""The search: the optimizer's proposals, with stock runs between them against drift."""

from collections import Counter
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from labagent import plugins
from labagent.baseline import Baseline
from labagent.errors import InputError, LabagentError
from labagent.optimizers.base import Finalist, NoProposal, Optimizer, Request
from labagent.problem import Problem
from labagent.run import Run
from labagent.schema import Table, parse, within
from labagent.space import Setting
from labagent.stock import TRIES, Stock


class Search:
    def __init__(self, problem: Problem, baseline: Baseline, stock: Stock) -> None:
        self._problem, self._baseline, self._stock = problem, baseline, stock
        with within("optimizer.name"):
            kind = plugins.find("optimizer", problem.optimizer.name)
        options = parse(kind.Options, problem.optimizer.model_extra, "optimizer")
        self.optimizer: Optimizer[Table] = kind(options, problem, baseline)
        self.ended: Literal["exhausted", "stopped"] | None = None
        self.any_failed = False
        self._memo: Any = None
        self._pending: dict[int, Run] = {}
        self._held: list[Run] = []  # finished before the stock run that they are measured against
        self._conditions: dict[str, Setting] = {}
        self._since_stock: Counter[str] = Counter()
        self._has_stock: set[tuple[str, int]] = set()
        self._stock_tries: Counter[tuple[str, int]] = Counter()

    def next_runs(self, bench: str, number: int, room: float, runs_left: int | None) -> list[Run]:
        """A proposal, behind a stock run if one is due, numbered from `number`."""
        rng = np.random.default_rng([self._problem.seed, number])
        request = Request(
            bench, rng, list(self._pending.values()), self._memo, self._conditions.get(bench, {}), runs_left
        )
        proposal = self.optimizer.propose(request)
        if isinstance(proposal, NoProposal):
            if proposal is NoProposal.WAIT and len(self._pending) > len(self._held):
                return []
            for case in range(len(self._problem.cases)):  # a small space may hold stock itself
                if self.lacks_stock(Run(number, {}, self._problem.cases[case].conditions, case), bench):
                    return [self.stock_run(number, case, bench)]
            self.ended = "exhausted"
            return []
        if objection := self._problem.space.objection(proposal.setting):
            raise LabagentError(f"the optimizer '{self._problem.optimizer.name}' made an illegal proposal: {objection}")
        conditions = proposal.conditions or self._problem.cases[proposal.case].conditions
        run = Run(number, proposal.setting, conditions, int(proposal.case), bench=bench, memo=proposal.memo)
        drifted = room >= 2 and self._since_stock[bench] >= self._baseline.gap(bench) and self._wants_stock(run)
        if not (drifted or self.lacks_stock(run, bench)):
            return [run]
        run.number += 1
        return [self.stock_run(number, run.case, bench), run][: 2 if room >= 2 else 1]

    def shortlist(self) -> list[Finalist]:
        """The optimizer's finalists, with those that stock seems to outdo last."""
        others = (each for each in self.optimizer.finalists() if each.setting != self._stock.setting)
        return sorted(others, key=self._stock.outdoes)

    def lacks_stock(self, run: Run, bench: str) -> bool:
        """Whether stock has yet to be run in this search run's case on this bench."""
        return (bench, run.case) not in self._has_stock and self._wants_stock(run)

    def stock_run(self, number: int, case: int, bench: str) -> Run:
        if self._problem.goal.needs_stock and case in self._stock.failures:
            self._stock_tries[bench, case] += 1  # counted anew on resuming, when the bench may have been mended
            if self._stock_tries[bench, case] >= TRIES:
                remedy = "mend the stock setting, or write the goal without 'stock.'"
                raise InputError(f"goal: it compares with stock, but {self._stock.complaint()}; {remedy}")
        return self._stock.run(number, case, bench)

    def issued(self, run: Run) -> None:
        self._conditions[run.bench] = run.conditions
        self._since_stock[run.bench] = 0 if run.role == "stock" else self._since_stock[run.bench] + 1
        if run.role == "stock":
            self._has_stock.add((run.bench, run.case))
        elif run.role == "search":
            self._pending[run.number], self._memo = run, run.memo

    def finished(self, run: Run) -> None:
        place = run.bench, run.case
        if run.role == "search":
            self.any_failed |= run.status == "failed"
            self._held.append(run)
        elif run.role != "probe" and run.status != "dropped":
            self.optimizer.observe(replace(run, memo=None))
        if run.role == "stock":
            (self._has_stock.add if place in self._stock.read else self._has_stock.discard)(place)
        held, self._held = self._held, []
        for each in held:
            where = each.bench, each.case
            unjudgeable = each.status == "ok" and self._problem.goal.needs_stock and where not in self._stock.read
            if unjudgeable and not (run.role == "stock" and where == place):
                self._held.append(each)
                continue
            del self._pending[each.number]
            if not unjudgeable and each.status != "dropped":
                self.optimizer.observe(each)

    def _wants_stock(self, run: Run) -> bool:
        if self._problem.goal.needs_stock:
            return True
        detour = self._problem.change_cost(run.conditions, self._problem.cases[run.case].conditions)
        return self._stock.setting is not None and run.case not in self._stock.failures and not detour
