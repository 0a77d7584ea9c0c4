"""What a policy network's inputs and outputs stand for. Training, Python and C all follow this layout."""

import bisect
import itertools
import math
from collections.abc import Mapping
from functools import cached_property
from numbers import Real

import numpy as np
from numpy.typing import NDArray

from labagent.errors import InputError, suggest
from labagent.knob import Floats, Knob, Value
from labagent.space import Setting
from labagent.surrogates.base import Indices
from labagent.surrogates.network import Singles

MAX_LEVELS = 1001
MAX_SCORED_LEVELS = 32
LOG_CORNERS = 33
SPREAD = 4.0
ROUNDING = 1e-7  # 1.1 as a 32-bit float is 1.10000002, and still the end of a range


def levels_of(knob: Knob) -> list[Value]:
    """The values that a law may give a knob: all of them, or a thousand steps along a finer range."""
    if knob.values is not None or (knob.size or math.inf) <= MAX_LEVELS:
        return knob.levels()
    values = knob.from_unit(np.linspace(0, 1, MAX_LEVELS)).tolist()
    if knob.size is None:
        digits = 1 if knob.log else max(map(abs, values)) / (values[-1] - values[0])
        rounded = [float(f"{value:.{6 + math.ceil(math.log10(digits))}g}") for value in values]
        values = np.clip(rounded, knob.low, knob.high).tolist()
    return list(dict.fromkeys(values))


class Menu:
    """The settings that a law chooses from. A *choice* is an array of one level number for each knob.

    A policy's outputs are a score for each level of every *scored* knob, of which the highest wins, and then
    a position from −0.5 to 0.5 along each *placed* knob, one with too many levels to score.
    """

    def __init__(self, knobs: Mapping[str, Knob], levels: Mapping[str, list[Value]]) -> None:
        self.knobs, self.levels = dict(knobs), {name: levels[name] for name in knobs}
        self.sizes = np.array([len(values) for values in self.levels.values()])
        self.size: int = math.prod(self.sizes.tolist())
        is_scored = (self.sizes <= MAX_SCORED_LEVELS) | [knob.kind == "unordered" for knob in knobs.values()]
        self.scored, self.placed = np.flatnonzero(is_scored), np.flatnonzero(~is_scored)
        ends = [0, *itertools.accumulate(self.sizes[self.scored].tolist())]
        self.scores = [slice(start, stop) for start, stop in itertools.pairwise(ends)]
        self.positions, self.width = slice(ends[-1], None), ends[-1] + len(self.placed)
        # Padded with each knob's last level, which cannot win: of equal scores, the first does.
        steps = np.arange(self.sizes[self.scored].max(initial=1))
        self._table = np.array(ends[:-1], dtype=int)[:, None] + np.minimum(steps, self.sizes[self.scored, None] - 1)

    def choose(self, outputs: NDArray[np.floating]) -> Indices:
        """The choice for a row of outputs, or for each of several."""
        scored: Indices = outputs.take(self._table, axis=-1).argmax(axis=-1)
        if not len(self.placed):
            return scored
        choices = np.empty((*outputs.shape[:-1], len(self.sizes)), dtype=np.intp)
        choices[..., self.scored], choices[..., self.placed] = scored, self.place(outputs[..., self.positions])
        return choices

    def place(self, positions: NDArray[np.floating]) -> Indices:
        sizes = self.sizes[self.placed]
        return np.asarray(np.minimum(np.maximum((positions + 0.5) * sizes, 0), sizes - 1), dtype=np.intp)

    def setting(self, choice: Indices) -> Setting:
        return {name: values[level] for (name, values), level in zip(self.levels.items(), choice.tolist(), strict=True)}

    def choice(self, setting: Setting) -> Indices:
        return np.array([values.index(setting[name]) for name, values in self.levels.items()])

    def points(self, choices: Indices) -> Floats:
        """Where the choices lie in the unit cube."""
        return np.asarray(np.concatenate(self._units)[choices + np.cumsum(self.sizes) - self.sizes])

    def nearest(self, points: Floats) -> Indices:
        """The choices for points whose first columns are the knobs'."""
        borders = ((units[1:] + units[:-1]) / 2 for units in self._units)
        return np.column_stack(list(map(np.searchsorted, borders, points.T)))

    def keys(self, choices: Indices) -> NDArray[np.int64]:
        """A number that tells each choice from all others. Keys lie far apart."""
        return choices @ self._salt

    @cached_property
    def _units(self) -> list[Floats]:
        return [knob.to_unit(self.levels[name]) for name, knob in self.knobs.items()]

    @cached_property
    def _salt(self) -> NDArray[np.int64]:
        return np.random.default_rng(0).integers(2**62, size=len(self.sizes))


class Sensor:
    """How one condition enters a policy: its scaled number or a flag for each label, then a flag for unknown."""

    def __init__(self, name: str, condition: Knob) -> None:
        self.name = name
        self.labels = condition.choices if condition.kind == "unordered" else []
        self.width = (len(self.labels) or 1) + 1
        self.unknown = [0.0] * (self.width - 1) + [1.0]
        self.corners = [] if self.labels else _corners(condition)
        """Numbers are scaled piece by piece between these, so that C needs no logarithm."""
        self.heights: list[float] = (SPREAD * (condition.to_unit(self.corners) - 0.5)).tolist()
        low, high = (self.corners[0], self.corners[-1]) if self.corners else (0.0, 0.0)
        self.least, self.most = low - ROUNDING * abs(low), high + ROUNDING * abs(high)

    def read(self, value: Value) -> list[float]:
        if self.labels:
            if value not in self.labels:
                remedy = suggest(str(value), map(str, self.labels))
                raise InputError(f"{self.name} = {value!r} is not among the trained values; {remedy}")
            return [*(float(value == label) for label in self.labels), 0.0]
        corners, heights = self.corners, self.heights
        if not isinstance(value, (float, int, Real)):  # Real alone would do, but is slow
            raise InputError(f"{self.name} should be a number, not {value!r:.60}")
        if not self.least <= value <= self.most:
            raise InputError(
                f"{self.name} = {value} is outside the trained range, {corners[0]:.10g} to {corners[-1]:.10g}; "
                "a law knows only the conditions that were measured"
            )
        at = bisect.bisect_left(corners, number := min(float(value), corners[-1]))
        if not at:
            return [heights[0], 0.0]
        share = (number - corners[at - 1]) / (corners[at] - corners[at - 1])
        return [heights[at - 1] + share * (heights[at] - heights[at - 1]), 0.0]

    def value_at(self, unit: float) -> Value:
        """A number may lie between the listed ones."""
        if self.labels:
            return self.labels[int(unit * len(self.labels))]
        number = float(f"{np.interp(SPREAD * (unit - 0.5), self.heights, self.corners):.12g}")
        return min(max(number, self.corners[0]), self.corners[-1])

    def read_units(self, units: Floats, known: bool) -> Singles:
        """As `read`, for many values that are given on the unit interval."""
        inputs = np.zeros((len(units), self.width), dtype=np.float32)
        if not known:
            inputs[:, -1] = 1
        elif self.labels:
            inputs[np.arange(len(units)), (units * len(self.labels)).astype(int)] = 1
        else:
            inputs[:, 0] = SPREAD * (units - 0.5)
        return inputs


def _corners(condition: Knob) -> list[float]:
    if condition.values is not None:
        return [float(value) for value in condition.choices]
    low, high = float(condition.low or 0), float(condition.high or 0)
    return list(np.geomspace(low, high, LOG_CORNERS).tolist()) if condition.log else [low, high]
