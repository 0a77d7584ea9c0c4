"""The conditions and knob values that a law may be trusted with: those that were measured."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from labagent.knob import Condition, Knob
from labagent.tables.dataset import Dataset

MAX_CONDITION_LEVELS = 16
GAPS_TO_THE_END, MAX_WIDENING = 12, 0.05


def as_measured(data: Dataset) -> Dataset:
    """A campaign may declare more than it measured, and random samples stop just short of their range's ends."""
    knobs = {name: _knob(knob, data.inputs[name]) for name, knob in data.knobs.items()}
    conditions = {name: _condition(each, data.inputs[name]) for name, each in data.conditions.items()}
    return replace(data, knobs=knobs, conditions=conditions)


def _knob(knob: Knob, column: pd.Series) -> Knob:
    if knob.values is not None:
        measured = set(column.unique().tolist())
        return Knob(values=[value for value in knob.values if value in measured] or knob.values)
    low, high = knob.from_unit(knob.to_unit([column.min(), column.max()])).tolist()
    return Knob(low=low, high=high, step=knob.step, log=knob.log)


def _condition(condition: Condition, column: pd.Series) -> Condition:
    measured = column.unique()
    if condition.kind == "unordered":
        return Condition(values=[value for value in condition.choices if value in set(measured)])
    if len(measured) <= MAX_CONDITION_LEVELS:
        return Condition(values=measured.tolist())
    low, high = float(measured.min()), float(measured.max())
    share = min(GAPS_TO_THE_END / len(measured), MAX_WIDENING) if len(measured) > len(column) / 100 else 0.0
    if condition.log:
        factor = (high / low) ** share
        return Condition(low=-_roundest(-low, -low / factor), high=_roundest(high, high * factor), log=True)
    reach = share * (high - low)
    return Condition(low=0.0 - _roundest(-low, reach - low), high=_roundest(high, high + reach))


def _roundest(least: float, most: float) -> float:
    """The number with the fewest digits from `least` to `most`."""
    first = -math.ceil(math.log10(max(abs(least), abs(most), 1e-300))) - 1
    for decimals in range(first, first + 12):
        if least <= (number := round(float(np.ceil(least * 10.0**decimals)) / 10.0**decimals, decimals)) <= most:
            return number + 0.0
    return least
