"""From a study's state to its answer."""

from dataclasses import replace

from labagent.confirmation import Attempt, Confirmation
from labagent.optimizers.base import Finalist
from labagent.problem import Problem
from labagent.result import Result
from labagent.stock import Stock


def provisional(best: Finalist | None, stock: Stock, why: str) -> Result:
    """The best so far, by the search alone."""
    result = Result(stock=stock.setting, stock_objective=stock.objective(), why=why)
    if not best or (stock.setting and stock.outdoes(best)):
        return _keep_stock(result)
    return replace(result, knobs=best.setting, objective=best.objective)


def final(problem: Problem, confirmation: Confirmation, stock: Stock, searched: bool) -> Result:
    """`searched` says that settings were judged, or that there are none to judge."""
    attempts, first = confirmation.attempts[::-1], confirmation.plan.first
    sound = [each for each in attempts if not each.objection() and each.evidence.covers_every_case(2)]
    if judged := sound or [each for each in attempts if each.objection()]:
        return _judge(problem, judged[0], stock)
    if confirmation.plan.given:
        return Result(stock=stock.setting, why=_why_unconfirmed(problem, confirmation, stock))
    if first and first.feasible:
        return provisional(first, stock, _why_unconfirmed(problem, confirmation, stock))
    if not (first or searched):
        return provisional(None, stock, "no setting was measured in every case; raise the budget, or mend the bench")
    result = provisional(first, stock, "no setting that was tried worked and met the limits")
    if stock.is_acceptable():
        return replace(
            _keep_stock(result), verdict="no-gain", why="keep stock; no other setting that was tried did better"
        )
    return replace(result, verdict="infeasible")


def after_reopening(earlier: Result | None, latest: Result) -> Result:
    """A larger budget never costs a confirmed winner, unless as many fresh runs of it now say otherwise."""
    if not earlier or earlier.verdict == "unconfirmed":
        return latest
    if latest.verdict == "unconfirmed":
        return earlier
    pairs_before, pairs_now = (sum(case.pairs for case in result.cases) for result in (earlier, latest))
    broken = not all(margin.holds for case in latest.cases for margin in case.margins)
    overturned = latest.finalist == earlier.knobs and (broken or pairs_now >= pairs_before)
    return earlier if earlier.verdict == "improved" != latest.verdict and not overturned else latest


def _why_unconfirmed(problem: Problem, confirmation: Confirmation, stock: Stock) -> str:
    if not problem.budget.pairs:
        return "confirmation is turned off by budget.pairs = 0"
    if problem.goal.needs_stock and (complaint := stock.complaint()):
        return f"it could not be confirmed, as {complaint}"
    if confirmation.attempts:
        return "too few of its confirmation runs counted, for faults or lack of time"
    return "the budget left no room to confirm it; raise the budget, or run `labagent verify`"


def _keep_stock(result: Result) -> Result:
    return replace(result, knobs=result.stock or {}, objective=result.stock_objective)


def _judge(problem: Problem, attempt: Attempt, stock: Stock) -> Result:
    evidence, objection = attempt.evidence, attempt.objection()
    whole = evidence.covers_every_case(1)  # some of the cases say nothing of the objective
    objective = evidence.objective() if whole else None
    stock_objective = evidence.stock_objective() if whole and not stock.failures else None
    setting = evidence.pairs[-1].run.setting if evidence.pairs else attempt.finalist.setting
    benches = sorted({pair.run.bench for pair in evidence.pairs})
    gains = {bench: evidence.on_bench(bench).gain() for bench in benches if len(benches) > 1 and whole}
    result = Result(
        knobs=setting,
        objective=objective.mean if objective else None,
        interval=objective.interval if objective else None,
        stock=stock.setting,
        stock_objective=stock_objective.mean if stock_objective else stock.objective(),
        finalist=setting,
        gain=evidence.gain() if stock_objective else None,
        cases=evidence.case_results(),
        benches={bench: gain for bench, gain in gains.items() if gain},
    )
    in_limits = " and met the limits" if problem.goal.limits else ""
    if not stock.is_acceptable():
        lack = stock.complaint() or ("stock breaks a limit" if stock.read else "there is no stock to compare with")
        if objection:
            return replace(result, verdict="infeasible", why=f"the finalist was rejected, as {objection}, and {lack}")
        return replace(result, verdict="improved", why=f"the setting worked{in_limits} in fresh runs; {lack}")
    if not objection and attempt.beats_stock():
        return replace(result, verdict="improved", why=f"the setting beat stock{in_limits} in fresh runs")
    why = f"was rejected, as {objection}" if objection else "did not clearly beat it in fresh runs"
    interval = stock_objective.interval if stock_objective else None
    return replace(_keep_stock(result), verdict="no-gain", interval=interval, why=f"keep stock; the finalist {why}")
