"""Cross-validating one kind of surrogate on some parts."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from labagent.knob import Floats
from labagent.space import Setting
from labagent.surrogates import measures
from labagent.surrogates.base import Indices, Surrogate
from labagent.surrogates.findings import Detail, Score
from labagent.surrogates.kinds import FULL_EPOCHS, QUICK_THINNING, SHARED
from labagent.surrogates.per_part import PerPart
from labagent.surrogates.rows import Rows
from labagent.surrogates.shared_fit import fit_shared

PLOTTED_ROWS = 500
ALL_PARTS = "mean"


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
    is_race: bool = False
    """Whether the folds after the first are left to the models that may still win."""

    @classmethod
    def quick(cls, parts: int, rows: int) -> "Protocol":
        """Sized to the data, and to finish in minutes however much there is."""
        trials = min(max(min(rows // 400, 27) // parts, 1), 20)
        return cls(min(max(45_000 // parts, 300), 10_000), 3, 60, 8, 500, trials, is_race=True)

    @property
    def noise_levels(self) -> Floats:
        return np.linspace(0.001, 0.2, self.noise_level_count)

    def describe(self, used: int, rows: int) -> str:
        sentences = [
            f"{self.folds}-fold cross-validation on {used:,} of {rows:,} rows.",
            "Later folds are only for models whose picks are too close to call." * self.is_race,
            f"scikit-learn's networks train for up to {self.epochs} epochs, with weight decay in place of dropout.",
            f"Forests have 1 in {QUICK_THINNING} of their trees." * (self.epochs < FULL_EPOCHS),
            f"Noise has {self.noise_level_count} levels.",
            f"Monte Carlo search tries {self.monte_carlo_trials:,} x {measures.MONTE_CARLO_SAMPLES:,} inputs a part.",
        ]
        return " ".join(filter(None, sentences))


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

    def run(self, fold: int) -> list[tuple[Score, Detail | None]]:
        """For each part among the rows. Only the first fold has details."""
        parts, started = np.unique(self.rows.parts).tolist(), time.process_time()
        surrogate = self._fit(self.rows.take(np.flatnonzero((self.folds != fold) & (self.folds >= 0))))
        seconds = (time.process_time() - started) / len(parts)
        details = {part: None if fold else self._detail(surrogate, part) for part in parts}
        return [(self._score(surrogate, part, fold, seconds, detail), detail) for part, detail in details.items()]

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

    def _score(self, surrogate: Surrogate, part: int, fold: int, fit_seconds: float, detail: Detail | None) -> Score:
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
            fit_seconds=fit_seconds,
            predict_microseconds=1e6 * seconds / len(unseen),
            noise_mse=float(np.mean(detail.robustness.get(measures.ALL_INPUTS, np.nan))) if detail else np.nan,
            monte_carlo_best=self.sign * float(np.max(self.sign * detail.maxima)) if detail else np.nan,
            data_best=self.sign * float(self.bests[part]),
        )


def over_folds(scores: Iterable[Score]) -> list[Score]:
    """One for each model and part. What only the first fold measures is kept as it is."""
    groups = pd.DataFrame(map(vars, scores)).groupby(["model", "part"], sort=False)
    return _scores(groups.mean().assign(folds=groups.size()))


def over_parts(scores: Iterable[Score]) -> list[Score]:
    """One for each model, best first: those that lasted the most folds, by their picks."""
    means = pd.DataFrame(map(vars, scores)).groupby("model").mean(numeric_only=True).astype({"folds": int})
    ranked = means.sort_values(["folds", "pick_score", "peak_rmse"], ascending=[False, False, True])
    return _scores(ranked.assign(part=ALL_PARTS))


def _scores(table: pd.DataFrame) -> list[Score]:
    return [Score(**{str(name): cell for name, cell in row.items()}) for row in table.reset_index().to_dict("records")]
