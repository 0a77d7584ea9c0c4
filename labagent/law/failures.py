"""Keeping a law away from settings that gave no reading.

Their rows are left out, so a surrogate would carry the trend of the working settings on into them.
"""

import logging
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.tree import DecisionTreeClassifier

from labagent.knob import Floats
from labagent.law.arena import Fence
from labagent.surrogates.base import Indices
from labagent.surrogates.rows import Rows
from labagent.tables.dataset import Dataset

MOST_ROWS = 100_000
NO_ACCIDENT = 14  # bits that a split must explain
NOT_THE_SETTING = 0.9  # where so many fail, whatever the setting, the bench or the part is to blame

log = logging.getLogger(__name__)


def failure_fences(data: Dataset, rows: Rows) -> list[Fence]:
    """None, unless most readings are missing in some region of the knobs. Scattered ones are the bench's slips."""
    if not len(unread := _unread(data)):
        return []
    drawn = np.random.default_rng(0).permutation(len(rows) + len(unread))[:MOST_ROWS]
    worked, failed = rows.take(drawn[drawn < len(rows)]), unread[drawn[drawn >= len(rows)] - len(rows)]
    places = np.vstack([np.column_stack([worked.points, worked.parts]), failed])
    fails = np.arange(len(places)) >= len(worked)
    situations = places[:, rows.knob_count :]
    is_telling = _tree(situations, fails).predict_proba(situations)[:, 0] > 1 - NOT_THE_SETTING
    places, fails = places[is_telling], fails[is_telling]
    if not fails.any() or (tree := _tree(places, fails)).get_depth() == 0 or not tree.predict(places).any():
        return []
    log.info("most readings are missing for some settings; the law avoids those")
    return [partial(_mostly_fails, tree)]


def _unread(data: Dataset) -> Floats:
    """Their points, then their parts. A value that never gave a reading is no choice of the law's anyway."""
    if data.unread is None:
        return np.empty((0, 0))
    unread = replace(data.unread, knobs=data.knobs, conditions=data.conditions)
    is_known = unread.part >= 0
    for name, axis in {**data.knobs, **data.conditions}.items():
        column = unread.inputs[name]
        is_known &= pd.to_numeric(column, errors="coerce").notna() if axis.values is None else column.isin(axis.values)
    unread = unread.select(np.asarray(is_known))
    return np.column_stack([unread.points(), unread.part])


def _tree(places: Floats, fails: NDArray[np.bool_]) -> DecisionTreeClassifier:
    least = NO_ACCIDENT / len(fails)
    return DecisionTreeClassifier(
        criterion="entropy", min_impurity_decrease=least, min_samples_leaf=5, random_state=0
    ).fit(places, fails)


def _mostly_fails(tree: DecisionTreeClassifier, points: Floats, parts: Indices) -> NDArray[np.bool_]:
    return np.asarray(tree.predict(np.column_stack([points, parts])))
