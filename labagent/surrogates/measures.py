"""The ways in which a fitted surrogate is judged."""

import numpy as np
from scipy.spatial.distance import cdist

from labagent.knob import Floats
from labagent.surrogates.base import Surrogate
from labagent.surrogates.rows import Rows

CONTESTS, MOST_ENTRANTS, MOST_CONTENDERS = 300, 200, 20_000
NEIGHBOURHOOD = 0.1
PEAK_SHARE = 0.05
MONTE_CARLO_SAMPLES = 10_000
ALL_INPUTS = "all inputs"


def pick_score(rows: Rows, predicted: Floats) -> float:
    """How good the settings are that a model picks, by readings that it has not seen.

    In each contest it picks one of some rows taken in similar conditions. It scores 1 if it always picks the best
    reading, and 0 if its picks are as good as the median one. Every model meets the same contests.
    """
    rng, rows = np.random.default_rng(0), rows.take(np.arange(len(rows))[:MOST_CONTENDERS])
    conditions = rows.points[:, rows.knob_count :]
    nearby = max(round(NEIGHBOURHOOD * len(rows)), 30) if conditions.shape[1] else len(rows)
    entrants = min(max(min(nearby, len(rows)) // 2, 2), MOST_ENTRANTS)
    distances = cdist(conditions[rng.integers(len(rows), size=CONTESTS)], conditions, "sqeuclidean")
    reach = np.partition(distances, at := min(nearby, len(rows)) - 1, axis=1)[:, at, None]
    lots = rng.random(distances.shape) + (distances > reach)
    contests = np.argpartition(lots, entrants - 1, axis=1)[:, :entrants]
    merits = rows.merit[contests]
    merits -= np.median(merits, axis=1, keepdims=True)
    gained, on_offer = merits[np.arange(CONTESTS), predicted[contests].argmax(axis=1)].sum(), merits.max(axis=1).sum()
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

    def errors(noisy: list[int]) -> Floats:
        points = np.tile(rows.points, (len(levels), 1, 1))
        points[..., noisy] += rng.normal(0, levels[:, None, None] * spreads[noisy], (*points.shape[:2], len(noisy)))
        shaken = surrogate.predict(np.concatenate(points), np.tile(rows.parts, len(levels)))
        return np.asarray(np.mean((shaken.reshape(len(levels), -1) - clean) ** 2, axis=1))

    return {name: errors(noisy) for name, noisy in columns.items()}


def monte_carlo_maxima(surrogate: Surrogate, rows: Rows, trials: int, rng: np.random.Generator) -> Floats:
    """The best prediction among random inputs in each trial, on the part that the rows are from."""
    draws = (rows.axes.sample(rng, MONTE_CARLO_SAMPLES) for _ in range(trials))
    return np.array([surrogate.predict(points, np.full(len(points), rows.parts[0])).max() for points in draws])
