"""The law as an optimizer: it starts from its own answer, and learns from each reading how this part differs."""

import ast
import contextlib
from functools import cached_property
from pathlib import Path

import numpy as np
from threadpoolctl import ThreadpoolController

from labagent.baseline import Baseline
from labagent.errors import InputError
from labagent.expression import Expression
from labagent.goal import goal_values
from labagent.knob import Floats
from labagent.law.belief import Belief, Prior
from labagent.law.law import Law
from labagent.law.placement import Placement
from labagent.law.prospects import MOST_CASES, Prospects
from labagent.optimizers.auto import Auto
from labagent.optimizers.base import Finalist, NoProposal, Optimizer, Proposal, Request
from labagent.problem import Problem
from labagent.run import Run
from labagent.schema import Table, parse, within

OPENING_RUNS, RUNS_ALONE, RUNS_ALONE_PER_CASE = 8, 24, 4
MOST_READINGS = 150
FINALISTS = 3


class LawOptions(Table):
    path: Path


class LawOptimizer(Optimizer[LawOptions]):
    """A law knows only its own target. If that is the whole goal, the law leads, and later takes turns with `auto`,
    which needs no likeness to the trained parts. Under any other goal, or with very many cases, the law
    opens and `auto` takes over.
    """

    Options = LawOptions
    least_search_runs = OPENING_RUNS

    def __init__(self, options: LawOptions, problem: Problem, baseline: Baseline) -> None:
        super().__init__(options, problem, baseline)
        with within("optimizer.path"):
            self._law = law = Law.load(problem.base / options.path)
            self._placement = Placement(law, problem)
        sound = [number for number, name in enumerate(law.parts) if name not in law.file.set_aside]
        network = law.file.part_model.network(self._placement.axes)
        self._prior = Prior.of(network, sound, self._placement.unstated, self._placement.feature_count)
        self._auto = Auto(parse(Auto.Options, {}), problem, baseline)
        self._threads = ThreadpoolController()
        self._searched = 0
        self._readings: list[tuple[Run, float]] = []
        self._failed: list[Run] = []
        self._leads = not problem.goal.limits and len(problem.cases) <= MOST_CASES
        self._latest: tuple[int, Belief] | None = None

    def observe(self, run: Run) -> None:
        self._auto.observe(run)
        self._searched += not run.is_stock
        if self.problem.space.objection(run.knobs):
            return  # a stock that is no point of the space
        if run.status != "ok":
            self._failed.append(run)
        elif np.isfinite(merit := self._merit(run)):
            self._readings.append((run, merit))

    def propose(self, request: Request) -> Proposal | NoProposal:
        number = self._searched + len(request.pending)
        if not number and len(first := self._answers()[:1]) and self.problem.space.legal(first)[0]:
            return Proposal(self.problem.space.decode(first[0]))
        if self._leads:
            is_my_turn = number % 2 or number < RUNS_ALONE + RUNS_ALONE_PER_CASE * len(self.problem.cases)
        else:
            is_my_turn = number < OPENING_RUNS and bool(self._readings)
        if is_my_turn:
            with self._threads.limit(limits=1):
                if proposal := self._prospects(request.rng).next_run(request):
                    return proposal
        return self._auto.propose(request)

    def finalists(self) -> list[Finalist]:
        if not (self._leads and self._readings):
            return self._auto.finalists()
        with self._threads.limit(limits=1):
            best = self._prospects(np.random.default_rng(self.problem.seed)).best(FINALISTS)
        return [Finalist(setting, -self.problem.goal.sign * merit) for setting, merit in best] or self._auto.finalists()

    def _merit(self, run: Run) -> float:
        """The law's target in this run; NaN if the campaign does not measure it."""
        goal, target = self.problem.goal, self._law.file.target
        values = goal_values(run.metrics, self.baseline.stock(run.bench, run.case), run.setting, run.conditions)
        if target in values:
            reading, is_objective = values[target], target == goal.objective.text
        elif self._formula and self._formula.names <= values.keys():
            reading, is_objective = self._formula(values), ast.dump(self._formula.tree) == ast.dump(goal.objective.tree)
        else:  # a goal that is one metric is taken for the target under another name
            reading, is_objective = values.get(goal.objective.text, np.nan), goal.objective.text in values
        self._leads &= is_objective and goal.minimize == self._law.file.minimize
        return float(-reading if self._law.file.minimize else reading)

    @cached_property
    def _formula(self) -> Expression | None:
        with contextlib.suppress(InputError):  # a column's name need not be an expression
            return Expression(self._law.file.target)
        return None

    def _answers(self) -> Floats:
        """For all parts and then for each, given the conditions that are the same in every case."""
        first, *others = (case.conditions for case in self.problem.cases)
        steady = {
            name: value
            for name, value in first.items()
            if name in self._law.conditions and all(other[name] == value for other in others)
        }
        return self._placement.nearest([self._law(steady, part) for part in (None, *self._law.parts)])

    def _prospects(self, rng: np.random.Generator) -> Prospects:
        space, half = self.problem.space, MOST_READINGS // 2
        readings = [*sorted(self._readings[:-half], key=lambda reading: reading[1])[-half:], *self._readings[-half:]]
        runs = [run for run, _ in readings]
        if not self._latest or self._latest[0] != len(self._readings):
            in_force = space.encode([run.knobs if space.objection(run.setting) else run.setting for run in runs])
            places = self._placement.places(in_force, np.array([run.case for run in runs], dtype=int))
            merits = np.array([merit for _, merit in readings])
            self._latest = len(self._readings), Belief.given(self._prior, places, merits)
        return Prospects(self.problem, self._placement, self._latest[1], runs, self._failed, self._answers(), rng)
