"""From a study's state to its answer."""

import math
from dataclasses import dataclass, replace

from labagent.baseline import Baseline
from labagent.confirmation import Attempt, Confirmation
from labagent.goal import goal_values
from labagent.optimizers.base import Finalist
from labagent.problem import Problem
from labagent.result import Result
from labagent.space import Setting


@dataclass(frozen=True)
class Stock:
    """How stock fares by all its runs so far."""

    setting: Setting | None
    objective: float | None = None
    acceptable: bool = False
    """It works, and meets the limits."""

    @classmethod
    def judge(cls, problem: Problem, baseline: Baseline) -> "Stock":
        goal, losses, holds = problem.goal, {}, []
        for index, case in enumerate(problem.cases):
            level = next(filter(None, (baseline.stock(bench, index) for bench in baseline.benches)), None)
            if level:
                values = goal_values(level, level, baseline.setting or {}, case.conditions)
                holds.append(all(limit.holds(limit.margin(values)) for limit in goal.limits_on(values)))
                if (loss := goal.loss_if_read(values)) is not None and math.isfinite(loss):
                    losses[index] = loss
        objective = goal.sign * problem.combine(losses) if losses else None
        return cls(baseline.setting, objective, bool(holds) and all(holds))

    def answer(self, result: Result) -> Result:
        return replace(result, knobs=self.setting or {}, objective=result.stock_objective)


def provisional(problem: Problem, best: Finalist | None, stock: Stock, why: str) -> Result:
    """The best so far, by the search alone."""
    result = Result(stock=stock.setting, stock_objective=stock.objective, why=why)
    if not best:
        return stock.answer(result)
    worse = stock.objective is not None and problem.goal.sign * (best.objective - stock.objective) > 0
    if stock.setting and stock.acceptable and (worse or not best.feasible):
        return stock.answer(result)
    return replace(result, knobs=dict(best.setting), objective=best.objective)


def final(problem: Problem, confirmation: Confirmation, stock: Stock) -> Result:
    stock = replace(stock, acceptable=stock.acceptable and confirmation.stock_works)
    first = confirmation.plan.first
    for attempt in reversed(confirmation.attempts):
        if attempt.objection() or attempt.evidence.covers_every_case(2):
            return _judge(problem, attempt, stock, confirmation.stock_works)
    if first and first.feasible:
        why = "the budget left no room to confirm it; raise the budget, or run `labagent verify`"
        return provisional(
            problem, first, stock, why if problem.budget.pairs else "confirmation is turned off by budget.pairs = 0"
        )
    result = provisional(problem, first, stock, "no setting that was tried worked and met the limits")
    return (
        replace(stock.answer(result), verdict="no-gain") if stock.acceptable else replace(result, verdict="infeasible")
    )


def _judge(problem: Problem, attempt: Attempt, stock: Stock, stock_works: bool) -> Result:
    evidence, objection = attempt.evidence, attempt.objection()
    whole = evidence.covers_every_case(1)  # some of the cases say nothing of the objective
    objective = evidence.objective() if whole else None
    stock_objective = evidence.stock_objective() if whole and stock_works else None
    setting = evidence.pairs[-1].run.setting if evidence.pairs else dict(attempt.finalist.setting)
    benches = sorted({pair.run.bench for pair in evidence.pairs})
    gains = {bench: evidence.on_bench(bench).gain() for bench in benches if len(benches) > 1 and whole}
    result = Result(
        knobs=setting,
        objective=objective.mean if objective else None,
        interval=objective.interval if objective else None,
        stock=stock.setting,
        stock_objective=stock_objective.mean if stock_objective else stock.objective,
        finalist=setting,
        gain=evidence.gain() if stock_objective else None,
        cases=evidence.case_results(),
        benches={bench: gain for bench, gain in gains.items() if gain},
    )
    in_limits = " and met the limits" if problem.goal.limits else ""
    if not stock.acceptable or not (objection or stock_objective):
        lack = "stock breaks a limit" if stock_objective else "there is no working stock to compare with"
        if objection:
            return replace(result, verdict="infeasible", why=f"the finalist was rejected, as {objection}, and {lack}")
        return replace(result, verdict="improved", why=f"the setting worked{in_limits} in fresh runs; {lack}")
    if not objection and attempt.beats_stock():
        return replace(result, verdict="improved", why=f"the setting beat stock{in_limits} in fresh runs")
    why = f"was rejected, as {objection}" if objection else "did not clearly beat it in fresh runs"
    interval = stock_objective.interval if stock_objective else None
    return replace(stock.answer(result), verdict="no-gain", interval=interval, why=f"keep stock; the finalist {why}")
