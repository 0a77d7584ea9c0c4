"""What the kernel sees of a setting: several views of each knob, for the evidence to choose among."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labagent.knob import Floats, Knob
from labagent.space import Space

Ints = NDArray[np.intp]
MOST_QUIRKY_LEVELS = 32  # a knob with more levels is not expected to behave differently at each
WAVES = np.arange(3, 8)
FAR = 5.0


@dataclass(frozen=True)
class Features:
    """One row per setting."""

    points: Floats
    apart: Floats
    """Columns in which distance is measured."""
    effects: Floats
    """Columns that each add an effect of their own."""

    def __getitem__(self, rows: Ints) -> "Features":
        return Features(self.points[rows], self.apart[rows], self.effects[rows])

    def joined(self, other: "Features") -> "Features":
        return Features(*map(np.vstack, zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass(frozen=True)
class View:
    """A block of columns. The columns of one knob share a weight."""

    name: str
    knobs: Ints
    """The knob behind each column."""


class Encoder:
    def __init__(self, space: Space) -> None:
        knobs = list(space.knobs.values())
        self.knob_count = len(knobs)
        varied = [index for index, knob in enumerate(knobs) if knob.size != 1]
        self._ordered = np.array([i for i in varied if _is_ordered(knobs[i])], dtype=np.intp)
        self._wavy = np.array([i for i in self._ordered if (knobs[i].size or 99) > 4], dtype=np.intp)
        listed = [i for i in varied if _is_quirky(knobs[i])]
        self._borders = {i: _borders(knobs[i]) for i in listed}
        sizes = [knobs[i].size or 0 for i in listed]
        self._first_level = np.cumsum([0, *sizes])
        level_knobs = np.repeat(np.array(listed, dtype=np.intp), sizes)
        self._is_switch = ~np.isin(level_knobs, self._ordered)
        aligned = [i for i in listed if _alignment(knobs[i]).any()]
        self._alignments = np.zeros((len(level_knobs), len(aligned)))
        for column, index in enumerate(aligned):
            self._alignments[level_knobs == index, column] = _alignment(knobs[index])
        alignment = View("alignment", np.array(aligned, dtype=np.intp))
        levels, switches = level_knobs[~self._is_switch], level_knobs[self._is_switch]
        self.apart = [
            View("position", self._ordered),
            View("level", levels),
            View("switch", switches),
            alignment,
        ]
        self.effects = [
            View("slope", self._ordered),
            View("bend", self._ordered),
            View("wave", np.repeat(self._wavy, len(WAVES))),
            *self.apart[1:],
        ]

    def __call__(self, points: Floats) -> Features:
        """A row of NaN stands for a stock that is no point of the space: it resembles nothing else."""
        elsewhere = np.isnan(points[:, 0])
        apart, effects = self._encode(np.where(elsewhere[:, None], 0.5, points))
        apart[elsewhere], effects[elsewhere] = FAR, 0.0
        return Features(points, apart, effects)

    def most_telling(self, weights: Floats, count: int) -> Ints:
        """The ordered knobs whose positions have the greatest of these weights of the `apart` columns."""
        return self._ordered[np.argsort(-weights[: len(self._ordered)], kind="stable")[:count]]

    def _encode(self, points: Floats) -> tuple[Floats, Floats]:
        position = points[:, self._ordered] - 0.5
        waves = np.cos(np.pi * WAVES * points[:, self._wavy, None], dtype=np.float32) * (WAVES[0] / WAVES)
        chosen = np.zeros((len(points), self._first_level[-1]))
        rows = np.arange(len(points))
        for first, (index, borders) in zip(self._first_level, self._borders.items(), strict=False):
            chosen[rows, first + np.searchsorted(borders, points[:, index])] = 1.0
        discrete = [chosen[:, ~self._is_switch], chosen[:, self._is_switch], chosen @ self._alignments]
        smooth = [
            12**0.5 * position,
            180**0.5 * (position**2 - 1 / 12),
            waves.reshape(len(points), len(self._wavy) * len(WAVES)),
        ]
        return np.hstack([position, *discrete]), np.hstack([*smooth, *discrete])


def _is_ordered(knob: Knob) -> bool:
    """Two levels have no order to speak of."""
    return knob.kind != "unordered" and knob.size != 2


def _is_quirky(knob: Knob) -> bool:
    return knob.kind == "unordered" or (knob.size is not None and knob.size <= MOST_QUIRKY_LEVELS)


def _borders(knob: Knob) -> Floats:
    centres = knob.to_unit(knob.levels())
    return (centres[1:] + centres[:-1]) / 2


def _alignment(knob: Knob) -> Floats:
    """Hardware likes powers of two: for each level of a size or count, whether it is one, centred."""
    levels = knob.levels()
    sizes = [level for level in levels if isinstance(level, int) and level > 0]
    powers = np.array([level in sizes and int(level).bit_count() == 1 for level in levels], dtype=float)
    if not _is_ordered(knob) or powers.sum() < 3:
        return np.zeros(len(levels))
    return np.asarray(powers - powers.mean())
