"""Measurements to learn from: settings, conditions and parts, and one figure of merit for each row."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from labagent.expression import Expression
from labagent.knob import Condition, Floats, Knob
from labagent.space import Space


@dataclass(frozen=True, eq=False)
class Dataset:
    """Every row is complete, and its target is finite."""

    knobs: dict[str, Knob]
    conditions: dict[str, Condition]
    inputs: pd.DataFrame
    """A column for each knob and condition, in their own units."""
    target: Floats
    target_name: str
    minimize: bool
    parts: list[str]
    """The parts' names. Data that names no part is one part."""
    part: NDArray[np.intp]
    """Each row's index into `parts`."""
    rules: list[str] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=dict)
    """How many rows of the sources were left out, by reason."""

    def __len__(self) -> int:
        return len(self.target)

    @cached_property
    def space(self) -> Space:
        return Space(self.knobs, [Expression(rule) for rule in self.rules])

    def points(self) -> Floats:
        """The rows in the unit cube: the knobs' columns, then the conditions'."""
        axes: dict[str, Knob] = {**self.knobs, **self.conditions}
        points = np.empty((len(self), len(axes)))
        for index, (name, axis) in enumerate(axes.items()):
            points[:, index] = axis.to_unit(self.inputs[name].to_numpy())
        return points

    def select(self, rows: NDArray[Any]) -> Self:
        """Some of the rows, by mask or by number, with the same knobs, conditions and list of parts."""
        inputs = self.inputs.iloc[rows].reset_index(drop=True)
        return replace(self, inputs=inputs, target=self.target[rows], part=self.part[rows])
