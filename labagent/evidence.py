"""What pairs of fresh runs say about one finalist."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from labagent.goal import Limit, goal_values
from labagent.problem import Problem
from labagent.result import CaseResult, Estimate, Margin
from labagent.run import Metrics, Run
from labagent.statistics import RISK, Sample, estimate, largest_of, mean_of, scaled, standard_error


@dataclass(frozen=True)
class Pair:
    """A finalist's run and the stock run beside it, if stock works."""

    run: Run
    stock_run: Run | None
    values: dict[str, Any]
    loss: float | None
    """None where the objective's metrics are not read."""
    stock_loss: float | None

    @classmethod
    def of(cls, problem: Problem, run: Run, stock_run: Run | None) -> "Pair":
        stock = stock_run.metrics if stock_run else None
        values = goal_values(run.metrics, stock, run.setting, run.conditions)
        stock_values = goal_values(stock or {}, stock, stock_run.setting, run.conditions) if stock_run else {}
        stock_loss = problem.goal.loss_if_read(stock_values) if stock_run else None
        if stock_loss is not None and not math.isfinite(stock_loss):
            stock_loss = None
        return cls(run, stock_run, values, problem.goal.loss_if_read(values), stock_loss)


class Evidence:
    def __init__(self, problem: Problem, pairs: Sequence[Pair] = ()) -> None:
        self._problem, self._goal = problem, problem.goal
        self.cases: dict[int, list[Pair]] = defaultdict(list)
        for pair in pairs:
            self.add(pair)

    def add(self, pair: Pair) -> None:
        self.cases[pair.run.case].append(pair)

    @property
    def pairs(self) -> list[Pair]:
        return [pair for pairs in self.cases.values() for pair in pairs]

    def covers_every_case(self, pairs: int) -> bool:
        return all(len(self.cases.get(case, ())) >= pairs for case in range(len(self._problem.cases)))

    def on_bench(self, bench: str) -> "Evidence":
        return Evidence(self._problem, [pair for pair in self.pairs if pair.run.bench == bench])

    def objective(self) -> Estimate | None:
        loss = self._combined(self._samples(lambda pair: pair.loss))
        return loss and scaled(loss, self._goal.sign)

    def stock_objective(self) -> Estimate | None:
        loss = self._combined(self._samples(lambda pair: pair.stock_loss))
        return loss and scaled(loss, self._goal.sign)

    def gain(self, risk: float = RISK) -> Estimate | None:
        """From differences within pairs, in which drift cancels."""
        losses = self._samples(lambda pair: None if pair.stock_loss is None else pair.loss)
        stock = self._samples(lambda pair: None if pair.loss is None else pair.stock_loss)
        if not losses:
            return None
        if self._goal.across == "worst":  # the finalist must beat stock's worst case in every case
            worst = max(stock.values(), key=lambda sample: float(np.mean(sample)))
            stock = dict.fromkeys(losses, worst)
        excess = {case: [a - b for a, b in zip(losses[case], stock[case], strict=False)] for case in losses}
        loss = self._combined(excess, risk)
        return loss and scaled(loss, -1)

    def margins(self, case: int) -> list[Margin]:
        margins = []
        for limit, sample in self._margin_samples(case):
            room = estimate(sample)
            scale = max(float(limit.scale(pair.values)) for pair in self._pairs_for(limit, case))
            margins.append(Margin(limit.text, room.mean, room.interval, bool(limit.holds(room.mean)), scale))
        return margins

    def in_doubt(self, case: int) -> bool:
        """Whether a limit is held or broken by less than one standard error."""
        samples = (sample for _, sample in self._margin_samples(case) if len(sample) > 1)
        return any(abs(np.mean(sample)) < standard_error(sample) for sample in samples)

    def case_results(self) -> list[CaseResult]:
        losses, stock = self._samples(lambda pair: pair.loss), self._samples(lambda pair: pair.stock_loss)
        sign = self._goal.sign
        return [
            CaseResult(
                name=self._problem.cases[case].name,
                pairs=len(pairs),
                objective=scaled(estimate(losses[case]), sign) if case in losses else None,
                stock_objective=sign * float(np.mean(stock[case])) if case in stock else None,
                margins=self.margins(case),
                metrics=_mean_metrics([pair.run for pair in pairs]),
                stock_metrics=_mean_metrics([pair.stock_run for pair in pairs if pair.stock_run]),
            )
            for case, pairs in sorted(self.cases.items())
        ]

    def _margin_samples(self, case: int) -> list[tuple[Limit, Sample]]:
        samples = (
            (limit, [float(limit.margin(pair.values)) for pair in self._pairs_for(limit, case)])
            for limit in self._goal.limits
        )
        return [(limit, sample) for limit, sample in samples if sample]

    def _pairs_for(self, limit: Limit, case: int) -> list[Pair]:
        return [pair for pair in self.cases.get(case, ()) if limit.names <= pair.values.keys()]

    def _samples(self, value_of: Callable[[Pair], float | None]) -> dict[int, list[float]]:
        samples = {
            case: [value for value in map(value_of, pairs) if value is not None] for case, pairs in self.cases.items()
        }
        return {case: sample for case, sample in samples.items() if sample}

    def _combined(self, losses: dict[int, list[float]], risk: float = RISK) -> Estimate | None:
        if not losses:
            return None
        if self._goal.across == "worst":
            return largest_of(list(losses.values()), risk)
        return mean_of(list(losses.values()), [self._problem.cases[case].weight for case in losses], risk)


def _mean_metrics(runs: list[Run]) -> Metrics:
    names = dict.fromkeys(name for run in runs for name in run.metrics)
    return {name: float(np.mean([run.metrics[name] for run in runs if name in run.metrics])) for name in names}
