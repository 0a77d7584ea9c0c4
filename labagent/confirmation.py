"""The end of the budget: fresh runs of a finalist and stock, in ABBA order, so that drift cancels."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from labagent.evidence import Evidence, Pair
from labagent.goal import ROUNDING
from labagent.optimizers.base import Finalist
from labagent.problem import Problem
from labagent.run import DEFAULT_BENCH, Run
from labagent.schema import rebuild
from labagent.space import Setting
from labagent.statistics import RISK
from labagent.stock import Stock

MOST_FINALISTS = 3


@dataclass(frozen=True)
class Plan:
    """Journalled when confirmation begins; all else follows from the runs after it."""

    first: Finalist | None
    pairs: int
    after_run: int
    given: bool = False
    """The user chose the finalist: it is seen through every case, and no other follows."""
    spends_the_rest: bool = False
    """Runs that no other finalist needs go to a second round of pairs."""


class Attempt:
    """One finalist's turn."""

    def __init__(self, problem: Problem, finalist: Finalist, turn: int) -> None:
        self.finalist, self.turn = finalist, turn
        self.second_round = False
        self.evidence = Evidence(problem)
        self.risk = RISK / 2**turn  # over all turns, under 5%
        self.begun: dict[int, Counter[str]] = defaultdict(Counter)
        """The pairs of each case that each bench has taken on, less those that came to nothing."""
        self.close_calls: set[int] = set()
        self.broken: dict[int, str] = {}
        """By case, a limit whose mean does not hold so far."""
        self.flaw: str | None = None
        """A failure, or a limit broken beyond doubt."""
        slow = any(condition.cost for condition in problem.conditions.values())
        self.order = list(dict.fromkeys([*(() if slow else finalist.riskiest), *range(len(problem.cases))]))

    def objection(self) -> str | None:
        """Why the finalist cannot be the answer, whatever its objective."""
        if objection := self.flaw or next(iter(self.broken.values()), None):
            return objection
        if self.turn and self.close_calls:  # or each further turn would be one more chance to pass by luck
            return "it came within a standard error of a limit, as only the first finalist may"
        return None

    def beats_stock(self) -> bool:
        gain, objective = self.evidence.gain(self.risk), self.evidence.objective()
        return bool(gain and gain.interval and objective and gain.interval[0] > ROUNDING * abs(objective.mean))


class _Step(NamedTuple):
    attempt: Attempt
    case: int
    news: dict[str, Any]
    """What its first run's memo must say, for a replay to follow."""


class Confirmation:
    """`shortlist` gives the optimizer's finalists, in the light of the confirmation runs so far."""

    def __init__(self, problem: Problem, stock: Stock, plan: Plan, shortlist: Callable[[], list[Finalist]]) -> None:
        self._problem, self._stock, self.plan, self._shortlist = problem, stock, plan, shortlist
        self.attempts: list[Attempt] = []
        self._with_stock = stock.setting is not None
        """Stock gets its chance here even if it failed in the search."""
        self._halves: dict[int, Run] = {}
        self._unfinished = 0

    @property
    def finalist(self) -> Finalist | None:
        return self.attempts[-1].finalist if self.attempts else self.plan.first

    def next_pair(self, bench: str, benches: int, number: int, room: float) -> list[Run]:
        """The runs that this bench should take next, numbered from `number`, if `room` has runs for them."""
        if not (step := self._next_step(bench, benches, room)):
            return []
        runs = self._pair(step.attempt, step.case, bench, number)
        runs[0].memo |= step.news
        return runs

    def is_over(self, room: float) -> bool:
        """With no run out, any bench would be given the next pair."""
        return not self._unfinished and not self._next_step(DEFAULT_BENCH, 1, room)

    def issued(self, run: Run) -> None:
        if finalist := rebuild(Finalist, run.memo.get("opens")):
            self.attempts.append(self._attempt(finalist))
        if run.memo.get("second_round"):
            self.attempts[run.memo["turn"]].second_round = True
        if not run.memo["baseline"]:
            self.attempts[run.memo["turn"]].begun[run.case][run.bench] += 1
        self._unfinished += 1

    def finished(self, run: Run) -> None:
        self._unfinished -= 1
        attempt = self.attempts[run.memo["turn"]]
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
        return 1 + self._with_stock

    def _attempt(self, finalist: Finalist) -> Attempt:
        return Attempt(self._problem, finalist, len(self.attempts))

    def _next_step(self, bench: str, benches: int, room: float) -> _Step | None:
        if not self.plan.pairs or (self._problem.goal.needs_stock and not self._with_stock):
            return None
        last = self.attempts[-1] if self.attempts else None
        if last and (case := self._next_case(last, 1 + last.second_round, bench, benches, room)) is not None:
            return _Step(last, case, {})
        if self._unfinished:
            return None
        if finalist := self._next_finalist(room):
            attempt = self._attempt(finalist)
            return _Step(attempt, attempt.order[0], {"opens": asdict(finalist)})
        if not last or last.objection() or not self.plan.spends_the_rest:
            return None
        case = self._next_case(last, 2, bench, benches, room)
        return None if case is None else _Step(last, case, {"second_round": True})

    def _next_case(self, attempt: Attempt, rounds: int, bench: str, benches: int, room: float) -> int | None:
        """Case by case, so that slow conditions move once. Each bench takes its share of every case."""
        affordable = room / self._runs_per_pair
        if attempt.flaw or affordable < 1:
            return None
        begun = {case: attempt.begun[case].total() for case in attempt.order}
        pairs = rounds * self.plan.pairs
        while pairs > 2 and sum(max(pairs - count, 0) for count in begun.values()) > affordable:
            pairs -= 1
        spare = affordable - sum(max(pairs - count, 0) for count in begun.values())
        share = math.ceil(pairs / benches) if self._unfinished else math.inf
        for case, count in begun.items():
            if count < pairs and attempt.begun[case][bench] < share:
                return case
            if count >= pairs and count == len(attempt.evidence.cases.get(case, ())):
                if case in attempt.broken and not self.plan.given:
                    return None
                if case in attempt.close_calls and count < 2 * self.plan.pairs and spare >= 1:
                    return case
        return None

    def _next_finalist(self, room: float) -> Finalist | None:
        """Another gets a turn if the last broke a limit, or showed no gain while this one promises more."""
        if room < 2 * self._runs_per_pair * len(self._problem.cases):
            return None
        if not self.attempts:
            return self.plan.first
        last = self.attempts[-1]
        passed = not last.objection() and (last.beats_stock() or not self._stock.is_acceptable())
        if passed or self.plan.given or len(self.attempts) == MOST_FINALISTS:
            return None
        tried = [attempt.finalist.setting for attempt in self.attempts]
        following = next((each for each in self._shortlist() if each.setting not in tried), None)
        if not following or not following.feasible or self._stock.outdoes(following):
            return None
        bolder = self._problem.goal.sign * (following.objective - last.finalist.objective) < 0
        return following if last.objection() or bolder else None

    def _pair(self, attempt: Attempt, case: int, bench: str, number: int) -> list[Run]:
        arms: list[tuple[Setting, bool]] = [(attempt.finalist.setting, False)]
        if self._with_stock:
            arms.insert(attempt.begun[case][bench] % 2, (self._stock.setting or {}, True))
        return [
            Run(
                number + place,
                knobs,
                self._problem.cases[case].conditions,
                case,
                role="confirmation",
                is_stock=knobs == self._stock.setting,
                bench=bench,
                memo={"turn": attempt.turn, "pair": number, "baseline": is_baseline, "alone": len(arms) == 1},
            )
            for place, (knobs, is_baseline) in enumerate(arms)
        ]

    def _failed(self, attempt: Attempt, run: Run) -> None:
        if run.memo["baseline"]:
            self._with_stock &= run.case not in self._stock.failures
        else:
            attempt.flaw = f"it failed: {run.why}"

    def _complete(self, attempt: Attempt, run: Run, stock_run: Run | None) -> None:
        if stock_run and stock_run.status != "ok" and not (self._with_stock or self._problem.goal.needs_stock):
            stock_run = None
        if run.status != "ok" or (stock_run and stock_run.status != "ok"):
            attempt.begun[run.case][run.bench] -= 1
            return
        pair = Pair.of(self._problem, run, stock_run)
        if not self._problem.goal.has_value(pair.values):
            attempt.flaw = "the goal has no finite value for its readings"
            return
        attempt.evidence.add(pair)
        self._weigh_limits(attempt, run)

    def _weigh_limits(self, attempt: Attempt, run: Run) -> None:
        case, evidence = run.case, attempt.evidence
        attempt.close_calls.discard(case)
        attempt.broken.pop(case, None)
        if run.is_stock:  # measured against itself, for its noise
            return
        if evidence.in_doubt(case):
            attempt.close_calls.add(case)
        where = f" in case {self._problem.cases[case].name}" if self._problem.conditions else ""
        margins = evidence.margins(case)
        for margin in margins:
            if not margin.holds:
                attempt.broken[case] = f"it broke {margin.limit}{where}"
        here = Evidence(self._problem, [pair for pair in evidence.cases[case] if pair.run.bench == run.bench])
        for margin in (*margins, *here.margins(case)):
            if margin.interval and margin.interval[1] < 0 and not self.plan.given:
                attempt.flaw = f"it broke {margin.limit}{where}"
