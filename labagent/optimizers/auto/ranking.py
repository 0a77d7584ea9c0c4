"""Which rows of a long history to learn from, and a ranking of settings that needs no model."""

from collections.abc import Sequence

import numpy as np

from labagent.goal import goal_values
from labagent.optimizers.auto.features import Ints
from labagent.optimizers.auto.history import History
from labagent.optimizers.base import Finalist
from labagent.problem import Problem

MOST_ROWS = 360


def best_read(problem: Problem, history: History, count: int) -> dict[int, Finalist]:
    """The settings with the best single readings, each judged among those of its case. By index, best first."""
    losses, broken, ranks = np.zeros((3, len(history)))
    usable = np.flatnonzero(history.is_usable())
    for case in np.unique(history.case[usable]):
        rows = usable[history.case[usable] == case]
        stock = np.flatnonzero(history.worked & history.is_stock & (history.case == case))
        typical = np.median(history.readings[stock if len(stock) else rows], axis=0)
        knobs = problem.goal.names.intersection(problem.knobs)
        values = goal_values(
            dict(zip(history.metrics, history.readings[rows].T, strict=True)),
            dict(zip(history.metrics, typical, strict=True)),
            problem.space.columns(history.points[history.setting[rows]], knobs),
            problem.cases[case].conditions,
        )
        losses[rows] = problem.goal.loss(values)
        broken[rows] = sum(~limit.holds(limit.margin(values)) for limit in problem.goal.limits)
        ranks[rows] = losses[rows].argsort().argsort() / len(rows)
    best = usable[np.lexsort((ranks[usable], broken[usable], np.isnan(losses[usable])))[:count]]
    finalists: dict[int, Finalist] = {}
    for row, index in zip(best, history.setting[best].tolist(), strict=True):
        objective = problem.goal.sign * float(np.nan_to_num(losses[row]))
        finalists.setdefault(index, Finalist(history.settings[index], objective, not broken[row]))
    return finalists


def thinned(history: History, rows: Ints, leaders: Sequence[int]) -> Ints:
    """About MOST_ROWS at most: the latest, stock's latest, some from all times, and those nearest a leader."""
    if len(rows) <= MOST_ROWS:
        return rows
    kept = np.zeros(len(rows), dtype=bool)
    kept[-MOST_ROWS // 6 :] = kept[:: 6 * len(rows) // MOST_ROWS] = True
    stock = np.flatnonzero(history.is_stock[rows])[::-1]
    kept[stock[: MOST_ROWS // 12]] = True
    for some in (stock, np.arange(len(rows))):  # no case is forgotten, nor stock's level in it
        kept[some[np.unique(history.case[rows[some]], return_index=True)[1]]] = True
    if leaders:
        points, squares = history.points, np.einsum("ij,ij->i", history.points, history.points)
        distances = squares + (squares[list(leaders), None] - 2 * points[list(leaders)] @ points.T).min(axis=0)
        nearness = np.where(kept | history.is_stock[rows], np.inf, distances[history.setting[rows]])
        room = max(MOST_ROWS - int(kept.sum()), MOST_ROWS // 3)
        kept[np.argpartition(nearness, room)[:room]] = True
    return rows[kept]
