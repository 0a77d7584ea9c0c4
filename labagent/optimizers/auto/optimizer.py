"""`auto`: an opening, then a Gaussian process for each metric, and one case of one setting at a time."""

import logging
from contextlib import AbstractContextManager
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypedDict, cast

import numpy as np
from pydantic import BeforeValidator
from threadpoolctl import ThreadpoolController

from labagent.baseline import Baseline
from labagent.knob import Floats
from labagent.optimizers.auto.candidates import Candidates
from labagent.optimizers.auto.cases import CaseCosts
from labagent.optimizers.auto.choice import LEADERS, Choice
from labagent.optimizers.auto.coverage import Coverage
from labagent.optimizers.auto.history import History
from labagent.optimizers.auto.model import Fit, Model
from labagent.optimizers.auto.ranking import best_read
from labagent.optimizers.auto.standings import Standings
from labagent.optimizers.auto.terrain import Terrain
from labagent.optimizers.auto.warm import WarmStart
from labagent.optimizers.base import Finalist, NoProposal, Optimizer, Proposal, Request
from labagent.problem import Problem
from labagent.run import Run
from labagent.schema import Table, listed, within
from labagent.space import Setting

log = logging.getLogger(__name__)

OPENING_RUNS = 5
WARM_RUNS = 2  # the most earlier winners that stand in for the opening
REFIT_GROWTH, LONGEST_REFIT_GAP = 0.1, 50  # the history grows by this share between fits
FIT_STEPS = 12
FINALISTS = 5
WARINESS = 1.5  # once a finalist has failed: its likes were as lucky in the search, and the next must pass by more

_thread_pools = cache(ThreadpoolController)


class DatedFit(TypedDict):
    runs: int
    causes: Fit


NO_FIT = DatedFit(runs=0, causes={})


class AutoOptions(Table):
    warm_start: Annotated[list[Path], BeforeValidator(listed)] = []  # noqa: RUF012
    """Earlier campaign folders, or tables of measurements."""


class Auto(Optimizer[AutoOptions]):
    """A proposal's memo holds the `leaders`, and the `fit` if one was made for it."""

    Options = AutoOptions

    def __init__(self, options: AutoOptions, problem: Problem, baseline: Baseline) -> None:
        super().__init__(options, problem, baseline)
        self._terrain = Terrain(problem)
        self._history = History(problem)
        self._case_costs = CaseCosts(problem)
        with within("optimizer.warm_start"), _one_thread():
            self._warm = WarmStart(self._terrain, [problem.base / path.expanduser() for path in options.warm_start])
        self._candidates = Candidates(problem.space, self._warm.winners)
        self._opening_runs = min(len(options.warm_start), WARM_RUNS) or OPENING_RUNS
        self._fit = NO_FIT
        self._is_confirming = False
        self._leaders: list[int] = []
        self._latest: tuple[object, Standings] | None = None

    def observe(self, run: Run) -> None:
        self._history.add(run)
        self._is_confirming = run.role == "confirmation"
        if _is_ours(run.memo):
            self._fit = _newest([self._fit, run.memo.get("fit", NO_FIT)])
            self._leaders = run.memo["leaders"]

    def propose(self, request: Request) -> Proposal | NoProposal:
        history = self._history
        history.digest()
        coverage = Coverage(self.problem, history, request.pending, self._stock)
        appeal = self._case_costs.appeal(request, history)
        with _one_thread():
            if (~history.is_stock).sum() < self._opening_runs and (proposal := self._sample(request, coverage, appeal)):
                return proposal
            try:
                proposal = self._search(request, coverage, appeal)
            except np.linalg.LinAlgError as error:
                log.warning("The model could not be fitted (%s), so this run is drawn without it.", error)
                proposal = self._sample(request, coverage, appeal)
        return proposal or (NoProposal.WAIT if request.pending else NoProposal.EXHAUSTED)

    def finalists(self) -> list[Finalist]:
        self._history.digest()
        if not self._history.has_working_setting:
            return []
        with _one_thread():
            try:
                if not self._is_confirming:
                    return self._judge(self._fit).finalists(FINALISTS)
                model = self._judge(self._refitted(self._fit)).model
                return Standings(model, WARINESS).finalists(FINALISTS)
            except np.linalg.LinAlgError:
                return list(best_read(self.problem, self._history, FINALISTS).values())

    @property
    def _stock(self) -> Setting | None:
        """If it is a point of the space."""
        stock = self.baseline.setting
        return stock if stock and self.problem.space.objection(stock) is None else None

    def _search(self, request: Request, coverage: Coverage, appeal: Floats) -> Proposal | None:
        history = self._history
        if not history.has_working_setting:
            return self._sample(request, coverage, appeal)
        memo: dict[str, Any] = {}
        fit = _newest([self._fit, *(run.memo.get("fit", NO_FIT) for run in request.pending if _is_ours(run.memo))])
        if (refitted := self._refitted(fit)) is not fit:
            fit = memo["fit"] = refitted
        standings = self._judge(fit)
        memo["leaders"] = standings.settings[standings.order[:LEADERS]].tolist()
        unread = np.bincount(history.case[history.worked], minlength=len(appeal)) == 0
        unread[coverage.pending_cases] = False
        # Cases with no reading come first; a costly change is made early only if nothing is left to do here.
        for weights in (appeal * unread, appeal, 1 / (1 + self._case_costs.costs(request))):
            if weights.any() and (option := Choice(standings, coverage, request, weights).best(self._candidates)):
                index = history.find(option.point[None])[0]
                setting = history.settings[index] if index >= 0 else self.problem.space.decode(option.point)
                return Proposal(setting, option.case, memo)
        return None

    def _sample(self, request: Request, coverage: Coverage, appeal: Floats) -> Proposal | None:
        """Without a model: around stock at first, and anywhere if that fails; far from what has been tried."""
        history, space = self._history, self.problem.space
        centre = np.full(len(space), 0.5)
        if self.baseline.setting:
            centre = np.clip(np.nan_to_num(space.encode([self.baseline.setting])[0], nan=0.5), 0, 1)
        points = self._warm.winners[coverage.is_new(self._warm.winners)][:1]
        if not len(points):
            points = self._candidates.opening(centre, 16, request.rng)
        points = points[coverage.is_new(points)]
        if not len(points) or (len(history) >= OPENING_RUNS and not history.worked.any()):
            points = self._candidates.remaining(coverage.is_new, 16, request.rng)
        if not len(points):
            return None
        tried = np.vstack([history.points[-1000:], coverage.pending_points, centre])
        gaps = np.square(points[:, None] - tried).sum(axis=2).min(axis=1)
        runs = np.bincount(np.append(history.case, coverage.pending_cases), minlength=len(appeal))
        return Proposal(space.decode(points[np.argmax(gaps)]), int(np.argmax(appeal / (1 + runs))))

    def _refitted(self, fit: DatedFit) -> DatedFit:
        """A new fit if enough has been learned since this one."""
        runs = len(self._history)
        if runs - fit["runs"] < min(max(REFIT_GROWTH * fit["runs"], 1), LONGEST_REFIT_GAP):
            return fit
        return {"runs": runs, "causes": self._new_model().condition(fit["causes"], FIT_STEPS)}

    def _new_model(self) -> Model:
        return Model(self._terrain, self._history, self._leaders, self._warm.models)

    def _judge(self, fit: DatedFit) -> Standings:
        """They follow from the history and the fit alone, so keeping the latest changes no answer."""
        key = len(self._history), fit["runs"]
        if self._latest is None or self._latest[0] != key:
            model = self._new_model()
            model.condition(fit["causes"])
            self._latest = key, Standings(model)
        return self._latest[1]


def _one_thread() -> AbstractContextManager[object]:
    """The matrices are small, so more threads only slow them down."""
    return cast(AbstractContextManager[object], _thread_pools().limit(limits=1, user_api="blas"))


def _is_ours(memo: object) -> bool:
    return isinstance(memo, dict) and "leaders" in memo


def _newest(fits: list[DatedFit]) -> DatedFit:
    return max(fits, key=lambda fit: fit["runs"])
