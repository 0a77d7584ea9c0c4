"""Keeping a law away from settings that the data avoids: most likely they are forbidden, or they failed.

A table has no rules, and a surrogate happily predicts across its gaps.
"""

import logging
from functools import partial

import numpy as np
from numpy.typing import NDArray

from labagent.knob import Floats
from labagent.law.arena import Fence
from labagent.law.policy import MAX_SCORED_LEVELS, Menu
from labagent.surrogates.base import Indices
from labagent.surrogates.rows import Rows

BINS = 12  # along a knob with many levels
MOST_ROWS = 50_000
NO_ACCIDENT = 12  # rows that chance would have put where there are none

log = logging.getLogger(__name__)


def gap_fences(menu: Menu, rows: Rows) -> list[Fence]:
    """None, unless the data has gaps."""
    never_together, measured = _never_together(menu, rows), _enumerated(menu, rows)
    if measured is not None and (never_together.any() or 0.5 < len(measured) / menu.size < 1):
        log.info("the data lists %s of the knobs' combinations; the law keeps to those", f"{len(measured):,}")
        return [partial(_is_unlisted, menu, measured)]
    if never_together.any():
        log.info("some values of the knobs were never measured together; the law avoids those pairs")
        return [partial(_has_pair, menu, never_together.astype(np.float32))]
    return []


def _is_unlisted(menu: Menu, keys: NDArray[np.int64], points: Floats, parts: Indices) -> NDArray[np.bool_]:
    return ~np.isin(menu.keys(menu.nearest(points)), keys)


def _has_pair(menu: Menu, pairs: NDArray[np.float32], points: Floats, parts: Indices) -> NDArray[np.bool_]:
    flags = _flags(menu, menu.nearest(points))
    return np.asarray((flags @ pairs * flags).sum(axis=1) > 0)


def _never_together(menu: Menu, rows: Rows) -> NDArray[np.bool_]:
    """The unmeasured pairs of values, of those two knobs that have far more of them than chance or a rule explains."""
    flags = _flags(menu, menu.nearest(rows.points[np.random.default_rng(0).permutation(len(rows))[:MOST_ROWS]]))
    together, bins = flags.T @ flags, _bins(menu)
    by_chance = np.outer(together.diagonal(), together.diagonal()) / len(flags)
    missed = by_chance * ((together == 0) - 2 * np.exp(-by_chance))  # less twice what chance itself would miss
    starts = np.cumsum(bins) - bins
    is_odd = np.add.reduceat(np.add.reduceat(missed, starts, axis=0), starts, axis=1) >= NO_ACCIDENT
    np.fill_diagonal(is_odd, False)
    for rule in rows.axes.rules:
        columns = [rows.axes.column[name] for name in rule.names]
        is_odd[np.ix_(columns, columns)] = False
    return np.asarray((together == 0) & is_odd.repeat(bins, axis=0).repeat(bins, axis=1))


def _enumerated(menu: Menu, rows: Rows) -> NDArray[np.int64] | None:
    """The measured settings, if they were run through in order: drawn at random, some would have recurred."""
    if len(rows) ** 2 < 2 * NO_ACCIDENT * menu.size:
        return None
    situations = np.column_stack([rows.points[:, rows.knob_count :], rows.parts])
    situation = situations @ np.random.default_rng(0).random(situations.shape[1])
    if len(rows) ** 2 < 2 * NO_ACCIDENT * menu.size * len(np.unique(situation)):
        return None
    keys = menu.keys(menu.nearest(rows.points))
    repeats = np.unique(keys + np.unique(situation, return_inverse=True)[1], return_counts=True)[1]
    return np.unique(keys) if repeats.min() == repeats.max() else None


def _bins(menu: Menu) -> Indices:
    return np.where(menu.sizes <= MAX_SCORED_LEVELS, menu.sizes, BINS)


def _flags(menu: Menu, choices: Indices) -> NDArray[np.float32]:
    """A column for each bin of each knob."""
    bins = _bins(menu)
    flags = np.zeros((len(choices), bins.sum()), dtype=np.float32)
    np.put_along_axis(flags, np.cumsum(bins) - bins + choices * bins // menu.sizes, 1.0, axis=1)
    return flags
