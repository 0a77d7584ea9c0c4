"""Keeping a law away from settings that the data avoids: most likely they are forbidden, or they failed.

A table has no rules, and a surrogate happily predicts across its gaps.
"""

import logging
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labagent.knob import Floats
from labagent.law.policy import MAX_SCORED_LEVELS, Menu
from labagent.surrogates.base import Indices, Surrogate
from labagent.surrogates.rows import Rows

BINS = 12  # along a knob with many levels
MOST_ROWS = 50_000
NO_ACCIDENT = 12  # rows that chance would have put where there are none

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fenced:
    """A surrogate that predicts the worst reading for a setting in a gap."""

    surrogate: Surrogate
    menu: Menu
    floor: float
    never_together: NDArray[np.bool_]
    """For each pair of `_flags`."""
    measured: NDArray[np.int64] | None
    """The keys of the only settings to trust, if the table lists all that can be run."""

    def predict(self, points: Floats, parts: Indices) -> Floats:
        choices = self.menu.nearest(points)
        if self.measured is not None:
            in_gap = ~np.isin(self.menu.keys(choices), self.measured)
        else:
            flags = _flags(self.menu, choices)
            in_gap = (flags @ self.never_together.astype(np.float32) * flags).sum(axis=1) > 0
        return np.where(in_gap, self.floor, self.surrogate.predict(points, parts))


def fenced(surrogate: Surrogate, menu: Menu, rows: Rows) -> Surrogate:
    """The surrogate itself, unless the data has gaps."""
    never_together, measured = _never_together(menu, rows), _enumerated(menu, rows)
    if measured is not None and (never_together.any() or 0.5 < len(measured) / menu.size < 1):
        log.info("the data lists %s of the knobs' combinations; the law keeps to those", f"{len(measured):,}")
    elif never_together.any():
        log.info("some values of the knobs were never measured together; the law avoids those pairs")
        measured = None
    else:
        return surrogate
    return Fenced(surrogate, menu, float(rows.merit.min()), never_together, measured)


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
