"""A campaign's runs replayed, so that each is judged as the search judged it: against stock as it stood then."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labagent.baseline import Baseline
from labagent.goal import Limit, goal_values
from labagent.knob import Floats
from labagent.record import Record
from labagent.run import Metrics, Run

Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Reading:
    """A search run that worked."""

    run: Run
    stock: Metrics
    steady: Metrics


@dataclass(frozen=True)
class Trials:
    """The settings that the search measured, each by its last run."""

    runs: list[Run]
    objective: Floats
    whole: Flags
    """Whether it ran in every case. If not, its objective is an estimate."""
    within: Flags
    """Whether it met the limits wherever it ran."""
    margins: list[Floats]
    """For each limit, in the tightest case and in the limit's own units."""
    relative_margins: list[Floats]


class History:
    def __init__(self, record: Record) -> None:
        self.record, self.problem, self.goal = record, record.problem, record.problem.goal
        self.baseline = Baseline(record.stock, self.problem.goal_metrics)
        self.told = sorted((run for run in record.runs if run.status != "pending"), key=lambda run: run.told)
        self._readings: list[Reading] = []
        for run in self.told:
            self.baseline.observe(run)
            if run.role == "search" and run.status == "ok":
                self._readings.append(Reading(run, self.baseline.stock(run.bench, run.case), self.baseline.steady(run)))
        cases = self.problem.cases
        self.collects = any(each.run.conditions != cases[each.run.case].conditions for each in self._readings)
        """Whether it collected a data set, in which each run has conditions of its own."""

    @cached_property
    def trials(self) -> Trials:
        runs, places = [each.run for each in self._readings], dict[object, int]()
        keys = (run.number if self.collects else self.problem.space.key(run.knobs) for run in runs)
        trial = np.array([places.setdefault(key, len(places)) for key in keys], dtype=int)
        last = dict(zip(trial.tolist(), runs, strict=True))
        by_case = _CaseMeans(trial, np.array([run.case for run in runs], dtype=int), len(self.problem.cases))
        losses, margins, scales = self._judged()
        whole = np.full(len(last), True) if self.collects else by_case.count == len(self.problem.cases)
        loss = losses if self.collects else self._combined(by_case, by_case.means(losses))
        tightest = [by_case.least(by_case.means(margin)) for margin in margins]
        relative = [by_case.least(by_case.means(m) / by_case.means(s)) for m, s in zip(margins, scales, strict=True)]
        within = np.full(len(last), True)
        for limit, margin in zip(self.goal.limits, tightest, strict=True):
            within &= np.isnan(margin) | limit.holds(margin)
        return Trials(list(last.values()), self.goal.sign * loss, whole, within, tightest, relative)

    def _judged(self) -> tuple[Floats, Floats, Floats]:
        """Each reading's loss, and each limit's margin and scale; NaN where the metrics were not read."""
        alike: dict[object, list[int]] = defaultdict(list)
        for index, each in enumerate(self._readings):
            alike[each.run.case, tuple(each.run.metrics), tuple(each.stock)].append(index)
        losses = np.full(len(self._readings), np.nan)
        margins, scales = np.full((2, len(self.goal.limits), len(losses)), np.nan)
        for indices in alike.values():
            values, steady = self._values([self._readings[index] for index in indices])
            if self.goal.objective.names <= steady.keys():
                losses[indices] = self.goal.loss(steady)
            applying: list[Limit] = self.goal.limits_on(values)
            for row, limit in enumerate(self.goal.limits):
                if limit in applying:
                    margins[row, indices], scales[row, indices] = limit.margin(values), limit.scale(values)
        return losses, margins, np.where(scales == 0, 1.0, scales)

    def _values(self, alike: Sequence[Reading]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The goal's names as arrays: as they were read, for limits; and with drift removed, for the objective."""

        def columns(part: Callable[[Reading], dict[str, Any]]) -> dict[str, Any]:
            parts = list(map(part, alike))
            return {name: np.array([each[name] for each in parts]) for name in parts[0].keys() & wanted}

        wanted = self.goal.names | self.problem.goal_metrics
        uses_inputs = self.goal.names & {*self.problem.knobs, *self.problem.conditions}
        inputs = columns(lambda each: each.run.setting | each.run.conditions) if uses_inputs else {}
        reference = self.baseline.reference(alike[0].run.case)
        stock = columns(lambda each: each.stock) or reference  # a run may end before its first stock run
        return (
            goal_values(columns(lambda each: each.run.metrics), stock, inputs),
            goal_values(columns(lambda each: each.steady), reference, inputs),
        )

    def _combined(self, by_case: "_CaseMeans", losses: Floats) -> Floats:
        """A setting is taken to lie as far from the usual in the cases that it missed as in those that it ran."""
        read = np.isfinite(losses)
        cases = np.unique(by_case.case[read])
        if not len(cases):
            return np.full(len(by_case.count), np.nan)
        table = np.full((len(cases), len(by_case.count)), np.nan)
        table[np.searchsorted(cases, by_case.case[read]), by_case.trial[read]] = losses[read]
        usual = np.nanmedian(table, axis=1, keepdims=True)
        spread = np.nanmean(np.abs(table - usual), axis=1, keepdims=True)
        with np.errstate(invalid="ignore"):
            distance = np.nansum((table - usual) / spread, axis=0) / np.isfinite(table).sum(axis=0)
        table = np.where(np.isnan(table), usual + spread * distance, table)
        return np.asarray(self.goal.combine(table, [self.problem.cases[case].weight for case in cases]))


class _CaseMeans:
    """Readings grouped by trial and case."""

    def __init__(self, trial: NDArray[Any], case: NDArray[Any], cases: int) -> None:
        groups, self._group = np.unique(trial * cases + case, return_inverse=True)
        self.trial, self.case = np.divmod(groups, cases)
        self.count = np.bincount(self.trial)
        """The cases that each trial ran in."""

    def means(self, readings: Floats) -> Floats:
        read = np.isfinite(readings)
        with np.errstate(invalid="ignore"):
            return np.bincount(self._group, np.where(read, readings, 0.0)) / np.bincount(self._group, read)

    def least(self, means: Floats) -> Floats:
        """For each trial."""
        least = np.full(len(self.count), np.nan)
        np.fmin.at(least, self.trial, means)
        return least
