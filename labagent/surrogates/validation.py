"""Cross-validating one kind of surrogate on some parts."""

import time
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from labagent.knob import Floats
from labagent.space import Setting
from labagent.surrogates import measures
from labagent.surrogates.base import Indices, Surrogate
from labagent.surrogates.findings import Detail, Score
from labagent.surrogates.kinds import FULL_EPOCHS, SHARED
from labagent.surrogates.per_part import PerPart
from labagent.surrogates.rows import Rows
from labagent.surrogates.shared_fit import fit_shared

PLOTTED_ROWS = 500


@dataclass(frozen=True)
class Protocol:
    """The defaults are the thesis's."""

    rows: int | None = None
    """The most that are used of each part."""
    folds: int = 5
    epochs: int = FULL_EPOCHS
    noise_level_count: int = 200
    noise_rows: int = 5000
    monte_carlo_trials: int = 1000

    @classmethod
    def quick(cls, parts: int) -> "Protocol":
        """Sized to finish in minutes, however many the parts."""
        return cls(min(max(45_000 // parts, 300), 10_000), 3, 60, 8, 500, min(max(45 // parts, 1), 20))

    @property
    def noise_levels(self) -> Floats:
        return np.linspace(0.001, 0.2, self.noise_level_count)

    def describe(self, used: int, rows: int) -> str:
        return (
            f"{self.folds}-fold cross-validation on {used:,} of {rows:,} rows; scikit-learn's networks train for up "
            f"to {self.epochs} epochs, with weight decay in place of dropout; {self.noise_level_count} noise levels; "
            f"{self.monte_carlo_trials:,} Monte Carlo trials of {measures.MONTE_CARLO_SAMPLES:,} inputs."
        )


@dataclass(frozen=True)
class Validation:
    model: str
    hyperparameters: Setting
    rows: Rows
    folds: Indices
    """The fold that each row is tested in. A spare row, marked −1, is never fitted to, and only picked from."""
    names: list[str]
    bests: Floats
    """Each part's best merit in all of the data."""
    sign: int
    protocol: Protocol
    seed: int

    def run(self) -> list[tuple[Score, Detail]]:
        """For each part among the rows."""
        parts = np.unique(self.rows.parts).tolist()
        scores: dict[int, list[Score]] = {part: [] for part in parts}
        details = {}
        for fold in range(self.protocol.folds):
            started = time.process_time()
            surrogate = self._fit(self.rows.take(np.flatnonzero((self.folds != fold) & (self.folds >= 0))))
            seconds = (time.process_time() - started) / len(parts)
            for part in parts:
                if not fold:
                    details[part] = self._detail(surrogate, part)
                score = self._score(surrogate, part, fold, details[part])
                scores[part].append(replace(score, fit_seconds=seconds))
        return [(averaged(scores[part], self.names[part]), details[part]) for part in parts]

    def _fit(self, rows: Rows) -> Surrogate:
        if self.model == SHARED:
            return fit_shared(rows, self.seed)
        return PerPart.fit(self.model, rows, self.seed, self.hyperparameters, self.protocol.epochs)

    def _rows(self, part: int, *folds: int) -> Rows:
        return self.rows.take(np.flatnonzero((self.rows.parts == part) & np.isin(self.folds, folds)))

    def _detail(self, surrogate: Surrogate, part: int) -> Detail:
        rng, test, protocol = np.random.default_rng([self.seed, part]), self._rows(part, 0), self.protocol
        plotted, shaken = (test.take(np.arange(len(test))[:most]) for most in (PLOTTED_ROWS, protocol.noise_rows))
        return Detail(
            self.model,
            self.names[part],
            measured=self.sign * plotted.merit,
            predicted=self.sign * surrogate.predict(plotted.points, plotted.parts),
            robustness=measures.robustness(surrogate, shaken, protocol.noise_levels, rng),
            maxima=self.sign * measures.monte_carlo_maxima(surrogate, test, protocol.monte_carlo_trials, rng),
        )

    def _score(self, surrogate: Surrogate, part: int, fold: int, detail: Detail) -> Score:
        train = self._rows(part, *(other for other in range(self.protocol.folds) if other != fold))
        unseen = self._rows(part, fold, -1)
        started = time.process_time()
        predicted = surrogate.predict(unseen.points, unseen.parts)
        seconds = time.process_time() - started
        test_mse = float(np.mean((predicted - unseen.merit) ** 2))
        train_mse = float(np.mean((surrogate.predict(train.points, train.parts) - train.merit) ** 2))
        return Score(
            self.model,
            self.names[part],
            pick_score=measures.pick_score(unseen, predicted),
            peak_rmse=measures.peak_rmse(unseen.merit, predicted),
            test_r2=1 - test_mse / (float(unseen.merit.var()) or np.nan),
            train_r2=1 - train_mse / (float(train.merit.var()) or np.nan),
            test_mse=test_mse,
            train_mse=train_mse,
            overfitting_gap=test_mse - train_mse,
            fit_seconds=0.0,
            predict_microseconds=1e6 * seconds / len(unseen),
            noise_mse=float(np.mean(detail.robustness.get(measures.ALL_INPUTS, np.nan))),
            monte_carlo_best=self.sign * float(np.max(self.sign * detail.maxima)),
            data_best=self.sign * float(self.bests[part]),
        )


def averaged(scores: list[Score], part: str) -> Score:
    numbers = [name for name, value in vars(scores[0]).items() if not isinstance(value, str)]
    return Score(scores[0].model, part, **{name: fmean(vars(score)[name] for score in scores) for name in numbers})
