"""The knob or condition that a column of a table stands for."""

import math
from typing import Any

import numpy as np
import pandas as pd

from labagent.errors import InputError
from labagent.knob import Condition, Knob

MAX_LEVELS = 256
MAX_UNSEEN = 0.1


def infer_knob(column: pd.Series) -> Knob:
    """Only values that were measured, where the table has evidently seen them all; otherwise a range."""
    if not _is_numeric(column):
        return Knob(values=_labels(column))
    levels, counts = np.unique(column, return_counts=True)
    whole = bool((levels == np.rint(levels)).all() and np.abs(levels).max() < 2**53)
    levels = levels.astype(np.int64) if whole else levels
    low, high = levels[[0, -1]].tolist()
    if whole and high - low + 1 == len(levels):
        return Knob(low=low, high=high)
    # The share of rows whose value occurs once estimates the chance that one more row brings a new value.
    if len(levels) <= MAX_LEVELS and (counts == 1).sum() <= MAX_UNSEEN * len(column):
        return Knob(values=levels.tolist())
    step = int(np.gcd.reduce(np.diff(levels))) if whole else 1
    return Knob(low=low, high=high, step=step if step > 1 else None, log=_is_logarithmic(column))


def infer_condition(column: pd.Series) -> Condition:
    """Numbers are a range: a part measured at 25 and 85 degrees also runs at 60."""
    if not _is_numeric(column):
        return Condition(values=_labels(column))
    return Condition(low=float(column.min()), high=float(column.max()), log=_is_logarithmic(column))


def _is_numeric(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def _is_logarithmic(column: pd.Series) -> bool:
    low, high = float(column.min()), float(column.max())
    return 0 < 100 * low <= high and bool(column.median() < 3 * math.sqrt(low * high))


def _labels(column: pd.Series) -> list[Any]:
    labels = column.unique().tolist()
    if len(labels) > MAX_LEVELS:
        raise InputError(
            f"column '{column.name}' holds {len(labels):,} different texts, such as {labels[0]!r:.60}, and a "
            f"knob or condition may have {MAX_LEVELS}; write them as plain numbers, or leave the column out"
        )
    return sorted(labels, key=lambda label: (isinstance(label, str), label))
