"""The next run: a new setting, a further case of one that is still in the running, or a deliberate repeat."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from labagent.knob import Floats
from labagent.optimizers.auto.candidates import Candidates
from labagent.optimizers.auto.coverage import Coverage
from labagent.optimizers.auto.outlook import Outlook
from labagent.optimizers.auto.standings import Standings
from labagent.optimizers.base import Request

RULED_OUT = 0.01  # a setting with less chance than this of being the best is not run again
MOST_REPEATS = 6  # runs of one setting in one case
QUICK_CHECK = 8  # cases; a favourite that owes more gets only every other run
NOISE_CHECK_RUNS = 12  # if nothing has been repeated by then, the favourite is
SUSPICIOUS = 3.0  # standard deviations better than the other readings predict
SETTLING_RUNS = 3  # before a reading is suspected, its neighbours get a chance to bear it out
# Uncertainty is scaled by one or the other, at random: smooth devices reward refining, rugged ones a fresh start.
TIMID, BOLD, TIMID_SHARE = 0.5, 1.25, 0.25
CLOSE_CALL = 0.1  # a chance of rejection
FAVOURITE_READINGS, STOCK_READINGS = 2, 4  # in the case of a close call
LEADERS = 5
SHORT_LIST = 8  # new settings whose cases are weighed one by one
CANDIDATES = 200  # a round, for a single case


class Option(NamedTuple):
    score: float
    point: Floats
    case: int


class Choice:
    """`appeal` weighs the cases; see `CaseCosts`."""

    def __init__(self, standings: Standings, coverage: Coverage, request: Request, appeal: Floats) -> None:
        model = standings.model
        self._standings, self._coverage, self._request, self._appeal = standings, coverage, request, appeal
        self._history = model.history
        self._bench = model.history.benches.get(request.bench)
        self._model, self._best, self._known = model, standings.best, standings.outlook
        self._runs = coverage.runs(standings.settings)
        self._daring = TIMID if request.rng.random() < TIMID_SHARE else BOLD
        if request.pending:
            self._expect_pending()

    def best(self, candidates: Candidates) -> Option | None:
        if option := self._check_favourite() or self._settle_close_call() or self._repeat_favourite():
            return option
        options = [option for option in (self._revisit(), self._newcomer(candidates)) if option]
        return max(options, key=lambda option: option.score, default=None) or self._second_look()

    def _expect_pending(self) -> None:
        """Go on as if the pending runs had read what is predicted, which sends the search elsewhere."""
        points, cases = self._coverage.pending_points, self._coverage.pending_cases
        self._model = self._model.imagining(points, cases)
        self._known = Outlook(self._model, self._known.points, self._standings.settings)
        pending = Outlook(self._model, points)
        losses = [*pending.loss[pending.weakest >= 0.5], *([] if self._best is None else [self._best])]
        self._best = min(losses, default=None)

    def _newcomer(self, candidates: Candidates) -> Option | None:
        rng, history = self._request.rng, self._history
        leaders = history.points[self._standings.settings[self._standings.order[:LEADERS]]]
        count = int(CANDIDATES / self._model.terrain.case_count**0.4)
        points, scores = candidates.search(self._score_new, leaders, count, rng)
        if not len(points) or scores[0] == -np.inf:
            points = candidates.remaining(self._coverage.is_new, count, rng)
        else:
            points = points[:SHORT_LIST][scores[:SHORT_LIST] > -np.inf]
        return self._pick(Outlook(self._model, points, daring=self._daring)) if len(points) else None

    def _score_new(self, points: Floats) -> Floats:
        scores = np.full(len(points), -np.inf)
        if (is_new := self._coverage.is_new(points)).any():
            outlook = Outlook(self._model, points[is_new], daring=self._daring)
            clarity = (outlook.clarity(self._model.metrics, self._bench) * self._appeal).max(axis=1)
            scores[is_new] = outlook.promise(self._best) + np.log(clarity + 1e-12)
        return scores

    def _check_favourite(self) -> Option | None:
        """The loss to beat must be real: the best setting is run in the cases that it has not seen."""
        standings, runs_left = self._standings, self._request.runs_left
        first = standings.order[0]
        is_owed = (self._runs[first] == 0) & (self._appeal > 0)
        if not (standings.is_feasible[first] and is_owed.any()):
            return None
        is_ending = runs_left is not None and runs_left <= is_owed.sum() + 1
        if not is_ending and is_owed.sum() > QUICK_CHECK and self._request.rng.random() < 0.5:
            return None
        rows = standings.order[:1]
        return self._pick(Outlook(self._model, self._known.points[rows], standings.settings[rows]), is_owed)

    def _settle_close_call(self) -> Option | None:
        """Where noise may hide that the favourite breaks a limit, read it again, and the stock in that limit."""
        standings, history = self._standings, self._history
        first = standings.order[0]
        cases = standings.outlook.riskiest(first)
        if not (history.is_noisy and standings.is_feasible[first] and cases and standings.risks[first] > CLOSE_CALL):
            return None
        wanted = {first: FAVOURITE_READINGS}
        if self._model.terrain.limits_use_stock:
            wanted = dict.fromkeys(np.flatnonzero(standings.settings == history.stock), STOCK_READINGS) | wanted
        for row, readings in wanted.items():
            if self._appeal[cases[0]] and self._runs[row, cases[0]] < readings:
                return Option(0.0, history.points[standings.settings[row]], cases[0])
        return None

    def _repeat_favourite(self) -> Option | None:
        """Once to learn the noise, if stock has not shown it; and where a lone reading looks too good."""
        history, first = self._history, self._standings.order[0]
        setting = self._standings.settings[first]
        is_open = (self._runs[first] == 1) & (self._appeal > 0)
        if history.repeats or len(history) < NOISE_CHECK_RUNS:
            is_open &= self._standings.model.suspicions(setting, older_than=SETTLING_RUNS) > SUSPICIOUS
        return Option(0.0, history.points[setting], int(np.argmax(is_open))) if is_open.any() else None

    def _second_look(self) -> Option | None:
        """Noise cannot be judged from single readings, so a small space is not used up until its leaders have two."""
        history, standings = self._history, self._standings
        rows = standings.order[: LEADERS if history.is_noisy else int(not history.repeats)]
        for row, case in np.argwhere((self._runs[rows] == 1) & (self._appeal > 0)).tolist():
            return Option(0.0, history.points[standings.settings[rows[row]]], case)
        return None

    def _revisit(self) -> Option | None:
        outlook = self._known
        chance = np.exp(outlook.log_feasible) * (1 if self._best is None else outlook.chance_to_beat(self._best))
        is_open = self._runs < (MOST_REPEATS if self._history.is_noisy else 1)
        rows = np.flatnonzero((chance >= RULED_OUT) & is_open.any(axis=1))
        if not len(rows):
            return None
        contenders = Outlook(self._model, outlook.points[rows], self._standings.settings[rows], self._daring)
        # Having passed some cases, a setting is fewer runs from being proved than a new one is.
        is_owed = self._runs[rows] == 0
        head_start = np.sqrt(is_owed.shape[1] / np.maximum(is_owed.sum(axis=1, keepdims=True), 1))
        return self._pick(contenders, np.where(is_owed, head_start, is_open[rows]))

    def _pick(self, outlook: Outlook, weights: NDArray[Any] | float = 1.0) -> Option | None:
        """The greatest expected feasible improvement, times how much of it a run would settle, times `weights`."""
        useful = outlook.usefulness(np.inf if self._best is None else self._best, self._bench) + 1e-12
        with np.errstate(divide="ignore"):
            scores = outlook.promise(self._best)[:, None] + np.log(useful * self._appeal * weights)
        row, case = np.unravel_index(np.argmax(scores), scores.shape)
        return Option(scores[row, case], outlook.points[row], int(case)) if scores[row, case] > -np.inf else None
