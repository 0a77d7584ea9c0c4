"""Takes a peer round a course, doing for it what a careful user would."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

from benchmarks.race.axes import axis
from benchmarks.race.course import Metrics, Setting
from benchmarks.race.judge import Judge, Outcome
from benchmarks.race.peers import PEERS

STOCK_EVERY = 10  # settings between baselines, where the goal refers to stock
STOCK_WINDOW = 3  # baselines averaged
MOST_REFUSALS = 2  # rule-breaking proposals are free, up to this many for each setting of the budget


class Bench:
    """Measures whole settings against a rolling baseline, and counts the runs."""

    def __init__(self, judge: Judge) -> None:
        self.judge = judge
        self.runs = self.settings = 0
        self.baselines: list[list[Metrics]] = []

    def outcome(self, setting: Setting) -> Outcome | None:
        due = self.judge.goal.needs_stock and self.settings % STOCK_EVERY == 0
        self.settings += 1
        if due:
            self.baselines.append(self._suite(self.judge.stock))
        readings = self.baselines[-1] if due and setting == self.judge.stock else self._suite(setting)
        if len(readings) < len(self.judge.cases):
            return None
        by_case = zip(*self.baselines[-STOCK_WINDOW:], strict=True)
        stock = [{name: fmean(each[name] for each in case) for name in case[0]} for case in by_case]
        return self.judge.outcome(readings, stock or [{}] * len(readings))

    def _suite(self, setting: Setting) -> list[Metrics]:
        """One reading for each case, up to the first failure."""
        readings = []
        for case in self.judge.cases:
            self.runs += 1
            if (metrics := self.judge.course.measure(setting, case)) is None:
                break
            readings.append(metrics)
        return readings


def run_budget(judge: Judge, settings: int) -> int:
    """The runs that a peer takes for so many settings, if none fails."""
    baselines = math.ceil(settings / STOCK_EVERY) if judge.goal.needs_stock else 0
    return (settings + baselines) * len(judge.cases)


def peer_lap(tool: str, judge: Judge, seed: int, settings: int) -> Iterator[tuple[int, Setting | None]]:
    """After each setting: the runs so far, and what the peer recommends."""
    axes = {name: axis(knob) for name, knob in judge.course.problem["knobs"].items()}
    start = [each.position(judge.stock[name]) if judge.stock else each.top / 2 for name, each in axes.items()]
    peer = PEERS[tool](list(axes.values()), len(judge.goal.limits), start, seed)
    bench = Bench(judge)
    margin = judge.course.limit_noise if len(judge.cases) == 1 else 0.0  # the worst of several readings has its own
    worked: dict[int, Setting] = {}
    for proposal in range(settings * (1 + MOST_REFUSALS)):
        setting = {name: each.value(float(at)) for (name, each), at in zip(axes.items(), peer.ask(), strict=True)}
        outcome = bench.outcome(setting) if judge.problem.space.objection(setting) is None else None
        if outcome:
            worked[proposal] = setting
        point = [each.position(setting[name]) for name, each in axes.items()]
        peer.tell(point, outcome or _worse_than([peer.outcomes[told] for told in worked]))
        ranking = peer.ranking(margin)
        feasible = [told for told in worked if max(ranking[told].excesses, default=0) <= 0]
        yield bench.runs, worked[min(feasible, key=lambda told: ranking[told].cost)] if feasible else None
        if bench.settings == settings:
            return


def _worse_than(outcomes: Sequence[Outcome]) -> Outcome:
    """What a failure is reported as. Told only that it failed, Optuna's GP would propose it for ever."""
    worst = max(outcome.cost for outcome in outcomes)
    excesses = zip(*(outcome.excesses for outcome in outcomes), strict=True)
    return Outcome(worst + 0.1 * abs(worst), tuple(map(max, excesses)))
