"""The end of the budget: fresh runs of a finalist and stock, in ABBA order, so that drift cancels."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

from labagent.baseline import Baseline
from labagent.evidence import Evidence, Pair
from labagent.goal import ROUNDING
from labagent.optimizers.base import Finalist
from labagent.problem import Problem
from labagent.run import Run
from labagent.space import Setting
from labagent.statistics import RISK

MOST_FINALISTS = 3
QUIET_NOISE, QUIET_PAIRS = 0.001, 3


def planned_pairs(problem: Problem, runs_per_pair: int, benches: int, total_runs: float) -> int:
    """Pairs per case: those wanted if a third of the budget pays for them, and never more than half."""
    if not problem.budget.pairs:
        return 0
    wanted = max(problem.budget.pairs, 2 * benches)
    affordable = total_runs / (runs_per_pair * len(problem.cases))
    fewest = 3 if len(problem.cases) == 1 else 2
    pairs = int(min(wanted, max(affordable / 3, min(fewest, affordable / 2))))
    return pairs if pairs > 1 else 0


def reserved_runs(problem: Problem, runs_per_pair: int, benches: int, total_runs: float) -> int:
    """Under limits, a large budget also keeps runs for a close call or a second finalist."""
    runs = planned_pairs(problem, runs_per_pair, benches, total_runs) * runs_per_pair * len(problem.cases)
    return 2 * runs if problem.goal.limits and 2 * runs <= total_runs / 3 else runs


def is_quiet(problem: Problem, baseline: Baseline, bench: str) -> bool:
    return baseline.repeats(bench) > 1 and all(
        noise <= QUIET_NOISE * abs(baseline.stock(bench, case)[name])
        for case in range(len(problem.cases))
        for name, noise in baseline.noise(bench, case).items()
    )


@dataclass(frozen=True)
class Plan:
    """Journalled when confirmation begins; all else follows from the runs after it."""

    finalists: list[Finalist]
    pairs: int
    after_run: int


class Attempt:
    """One finalist's turn."""

    def __init__(self, problem: Problem, finalist: Finalist, turn: int) -> None:
        self.finalist = finalist
        self.evidence = Evidence(problem)
        self.risk = RISK / 2**turn  # over all turns, under 5%
        self.begun: dict[int, Counter[str]] = defaultdict(Counter)
        """The pairs of each case that each bench has taken on, less those that came to nothing."""
        self.close_calls: set[int] = set()
        self.flaw: str | None = None
        """A failure, or a limit broken beyond doubt: either ends the turn early."""

    def objection(self) -> str | None:
        """Why the finalist cannot be the answer, whatever its objective."""
        cases = self.evidence.case_results()
        broken = (f"it broke {m.limit} in case {case.name}" for case in cases for m in case.margins if not m.holds)
        return self.flaw or next(broken, None)

    def beats_stock(self) -> bool:
        gain, objective = self.evidence.gain(self.risk), self.evidence.objective()
        return bool(gain and gain.interval and objective and gain.interval[0] > ROUNDING * abs(objective.mean))


class Confirmation:
    def __init__(self, problem: Problem, baseline: Baseline, plan: Plan) -> None:
        self._problem, self._baseline, self.plan = problem, baseline, plan
        self.attempts: list[Attempt] = []
        self.stock_works = baseline.setting is not None
        self._stock_failures = 0
        self._halves: dict[int, Run] = {}
        self._unfinished = 0

    def next_pair(self, bench: str, benches: int, number: int, room: float) -> list[Run]:
        """The runs that this bench should take next, numbered from `number`, if `room` has runs for them."""
        if not self.plan.pairs or (self._problem.goal.needs_stock and not self.stock_works):
            return []
        if self.attempts and not self.attempts[-1].flaw:
            attempt = self.attempts[-1]
            if (case := self._next_case(attempt, bench, benches, room)) is not None:
                return self._pair(len(self.attempts) - 1, case, bench, number, attempt.begun[case][bench])
        if not self._unfinished and self._next_finalist_is_due(room):
            return self._pair(len(self.attempts), 0, bench, number, 0)
        return []

    def issued(self, run: Run) -> None:
        turn = run.memo["finalist"]
        if turn == len(self.attempts):
            self.attempts.append(Attempt(self._problem, self.plan.finalists[turn], turn))
        if not run.memo["baseline"]:
            self.attempts[turn].begun[run.case][run.bench] += 1
        self._unfinished += 1

    def finished(self, run: Run) -> None:
        self._unfinished -= 1
        attempt = self.attempts[run.memo["finalist"]]
        if run.status == "failed":
            self._failed(attempt, run)
        if run.memo["alone"]:
            self._complete(attempt, run, None)
        elif other := self._halves.pop(run.memo["pair"], None):
            self._complete(attempt, *((other, run) if run.memo["baseline"] else (run, other)))
        else:
            self._halves[run.memo["pair"]] = run

    @property
    def _runs_per_pair(self) -> int:
        return 1 + self.stock_works

    def _next_case(self, attempt: Attempt, bench: str, benches: int, room: float) -> int | None:
        """Case by case, so that slow conditions move once. Each bench takes its share of every case."""
        begun = [attempt.begun[case].total() for case in range(len(self._problem.cases))]
        missing = sum(max(self.plan.pairs - count, 0) for count in begun)
        affordable = room / self._runs_per_pair
        # Short of runs, every case gets the same smaller number of pairs.
        pairs = self.plan.pairs if affordable >= missing else max(2, int((sum(begun) + affordable) / len(begun)))
        share = math.ceil(pairs / benches) if self._unfinished else math.inf
        for case, count in enumerate(begun):
            if count < pairs and attempt.begun[case][bench] < share and affordable >= 1:
                return case
            settled = count == len(attempt.evidence.cases.get(case, ()))
            if case in attempt.close_calls and settled and count < 2 * pairs and affordable >= missing + 1:
                return case
        return None

    def _next_finalist_is_due(self, room: float) -> bool:
        turn = len(self.attempts)
        pairs = max(2, self.plan.pairs - 1) if turn else 2
        if turn == len(self.plan.finalists) or room < pairs * self._runs_per_pair * len(self._problem.cases):
            return False
        if not turn or self.attempts[-1].objection():
            return not turn or self.plan.finalists[turn].feasible
        last, following = self.plan.finalists[turn - 1 : turn + 1]
        bolder = following.feasible and self._problem.goal.sign * (following.objective - last.objective) < 0
        return bolder and self.stock_works and not self.attempts[-1].beats_stock()

    def _pair(self, turn: int, case: int, bench: str, number: int, earlier_pairs: int) -> list[Run]:
        arms: list[tuple[Setting, bool]] = [(self.plan.finalists[turn].setting, False)]
        if self.stock_works:
            arms.insert(earlier_pairs % 2, (self._baseline.setting or {}, True))
        return [
            Run(
                number + place,
                knobs,
                self._problem.cases[case].conditions,
                case,
                role="confirmation",
                is_stock=knobs == self._baseline.setting,
                bench=bench,
                memo={"finalist": turn, "pair": number, "baseline": is_baseline, "alone": len(arms) == 1},
            )
            for place, (knobs, is_baseline) in enumerate(arms)
        ]

    def _failed(self, attempt: Attempt, run: Run) -> None:
        if run.memo["baseline"]:
            self._stock_failures += 1
            self.stock_works &= self._stock_failures < 3 and bool(self._baseline.reference(run.case))
        else:
            attempt.flaw = f"it failed: {run.why}"

    def _complete(self, attempt: Attempt, run: Run, stock_run: Run | None) -> None:
        if stock_run and stock_run.status != "ok" and not (self.stock_works or self._problem.goal.needs_stock):
            stock_run = None
        if run.status != "ok" or (stock_run and stock_run.status != "ok"):
            attempt.begun[run.case][run.bench] -= 1
            return
        pair = Pair.of(self._problem, run, stock_run)
        if not self._problem.goal.has_value(pair.values):
            attempt.flaw = "the goal has no finite value for its readings"
            return
        attempt.evidence.add(pair)
        attempt.close_calls.discard(run.case)
        if attempt.evidence.in_doubt(run.case):
            attempt.close_calls.add(run.case)
        pairs = attempt.evidence.cases[run.case]
        here = Evidence(self._problem, [pair for pair in pairs if pair.run.bench == run.bench])
        for margin in (*attempt.evidence.margins(run.case), *here.margins(run.case)):
            if margin.interval and margin.interval[1] < 0 and not run.is_stock:
                attempt.flaw = f"it broke {margin.limit} in case {self._problem.cases[run.case].name}"
