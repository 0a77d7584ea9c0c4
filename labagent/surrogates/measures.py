"""The ways in which a fitted surrogate is judged."""

import numpy as np

from labagent.knob import Floats
from labagent.surrogates.base import Surrogate
from labagent.surrogates.rows import Rows

CONTESTS, MOST_ENTRANTS = 300, 200
NEIGHBOURHOOD = 0.1
PEAK_SHARE = 0.05
MONTE_CARLO_SAMPLES = 10_000
ALL_INPUTS = "all inputs"


def pick_score(rows: Rows, predicted: Floats) -> float:
    """How good the settings are that a model picks, by readings that it has not seen.

    In each contest it picks one of some rows taken in similar conditions. It scores 1 if it always picks the best
    reading, and 0 if its picks are as good as the median one. Every model meets the same contests.
    """
    rng, conditions = np.random.default_rng(0), rows.points[:, rows.knob_count :]
    nearby = max(round(NEIGHBOURHOOD * len(rows)), 30) if conditions.shape[1] else len(rows)
    entrants = min(max(min(nearby, len(rows)) // 2, 2), MOST_ENTRANTS)
    gained = on_offer = 0.0
    for centre in conditions[rng.integers(len(rows), size=CONTESTS)]:
        distances = np.square(conditions - centre).sum(axis=1)
        near = np.flatnonzero(distances <= np.partition(distances, at := min(nearby, len(rows)) - 1)[at])
        contest = rng.choice(near, entrants, replace=False)
        merit = rows.merit[contest]
        gained += merit[predicted[contest].argmax()] - np.median(merit)
        on_offer += merit.max() - np.median(merit)
    return float(gained / on_offer) if on_offer else 1.0


def peak_rmse(merit: Floats, predicted: Floats) -> float:
    top = merit >= np.quantile(merit, 1 - PEAK_SHARE)
    return float(np.sqrt(np.mean((merit - predicted)[top] ** 2)))


def robustness(surrogate: Surrogate, rows: Rows, levels: Floats, rng: np.random.Generator) -> dict[str, Floats]:
    """How far noise on the continuous inputs moves the predictions: on all of them, and on each alone."""
    columns = {name: [at] for name, at in rows.axes.column.items() if rows.axes.knobs[name].size is None}
    if columns:
        columns = {ALL_INPUTS: [at for (at,) in columns.values()]} | columns
    clean, spreads = surrogate.predict(rows.points, rows.parts), rows.points.std(axis=0)

    def error(noisy: list[int], level: float) -> float:
        points = rows.points.copy()
        points[:, noisy] += rng.normal(0, level * spreads[noisy], (len(rows), len(noisy)))
        return float(np.mean((surrogate.predict(points, rows.parts) - clean) ** 2))

    return {name: np.array([error(noisy, level) for level in levels]) for name, noisy in columns.items()}


def monte_carlo_maxima(surrogate: Surrogate, rows: Rows, trials: int, rng: np.random.Generator) -> Floats:
    """The best prediction among random inputs in each trial, on the part that the rows are from."""
    draws = (rows.axes.sample(rng, MONTE_CARLO_SAMPLES) for _ in range(trials))
    return np.array([surrogate.predict(points, np.full(len(points), rows.parts[0])).max() for points in draws])
