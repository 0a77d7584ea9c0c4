"""Where a law is trained and judged: surrogates score its choices, with whatever it cannot know at its worst."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from labagent.knob import Floats, Knob
from labagent.law.policy import Menu
from labagent.space import Space
from labagent.surrogates.base import Flattening, Indices, Surrogate
from labagent.surrogates.shared import SharedNetwork

Known = NDArray[np.bool_]
"""For each condition, whether the law is told it."""
Fence = Callable[[Floats, Indices], NDArray[np.bool_]]
"""Which of some points, each on its part, a law must keep away from. They count as the worst reading."""
ROWS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Subject:
    """Whom an answer is for: one part, or several by their mean or their worst."""

    name: str
    parts: tuple[int, ...]
    worst: bool = False


@dataclass(frozen=True)
class Scenes:
    """What may lie behind each of some cases. A choice earns the mean, over groups, of each group's worst scene."""

    conditions: Floats
    """By case, group, scene and condition, on the unit interval."""
    parts: Indices
    """By case, group and scene."""

    def __len__(self) -> int:
        return len(self.parts)

    def __getitem__(self, cases: slice) -> Self:
        return type(self)(self.conditions[cases], self.parts[cases])

    @property
    def per_case(self) -> int:
        return math.prod(self.parts.shape[1:])


@dataclass(frozen=True)
class Arena:
    surrogate: Surrogate
    flattening: Flattening
    space: Space
    menu: Menu
    conditions: dict[str, Knob]
    fences: Sequence[Fence] = ()

    def sketch(self, rng: np.random.Generator) -> Self:
        """With one random member of an ensemble: several times as quick to ask, and right on average."""
        if not isinstance(network := self.surrogate, SharedNetwork):
            return self
        return replace(self, surrogate=replace(network, members=[network.members[rng.integers(len(network.members))]]))

    def cases(self, rng: np.random.Generator, count: int) -> Floats:
        """Random conditions. Many lie on an end of their range or on a listed level, as users' cases do."""
        units = np.empty((count, len(self.conditions)))
        for column, condition in zip(units.T, self.conditions.values(), strict=True):
            levels = span_of(condition, 2)
            column[:] = rng.choice(levels, count)
            if condition.kind != "unordered":
                between = rng.random(count) < (0.85 if condition.values is None else 0.4)
                column[between] = rng.uniform(levels[0], levels[-1], between.sum())
        return units

    def scenes(self, subject: Subject, cases: Floats, known: Known, rng: np.random.Generator, most: int) -> Scenes:
        """Each case on the subject's parts, with the unknown conditions on a grid of up to `most` points."""
        grid = _grid(list(itertools.compress(self.conditions.values(), ~known)), most, rng)
        conditions = np.tile(cases[:, None, None, :], (1, len(subject.parts), len(grid), 1))
        conditions[..., ~known] = grid
        parts = np.broadcast_to(np.array(subject.parts)[:, None], conditions.shape[:-1])
        shape = (len(cases), 1, parts[0].size) if subject.worst else parts.shape
        return Scenes(conditions.reshape(*shape, len(known)), parts.reshape(shape))

    def merits(self, scenes: Scenes, choices: Indices) -> Floats:
        """By case, choice, group and scene; `choices` are by case, choice and knob."""
        cases, flat = np.repeat(np.arange(len(scenes)), choices.shape[1]), choices.reshape(-1, len(self.space))
        # Samples of a confident policy are mostly copies, which are predicted only once.
        _, firsts, copies = np.unique(self.menu.keys(flat) + cases, return_index=True, return_inverse=True)
        parts = scenes.parts[cases[firsts]]
        points = np.empty((*parts.shape, len(self.space) + len(self.conditions)))
        points[..., : len(self.space)] = self.menu.points(flat[firsts])[:, None, None]
        points[..., len(self.space) :] = scenes.conditions[cases[firsts]]
        places = points.reshape(parts.size, -1), parts.ravel()
        merits = self.surrogate.predict(*places)
        for fence in self.fences:
            merits = np.where(fence(*places), self.flattening.floor, merits)
        return merits.reshape(parts.shape)[copies.reshape(choices.shape[:2])]

    def earnings(self, scenes: Scenes, choices: Indices) -> Floats:
        """By case and choice. A choice that breaks a rule earns minus infinity."""
        size = max(ROWS_AT_ONCE // (len(scenes) * scenes.per_case), 1)
        pieces = (choices[:, start : start + size] for start in range(0, choices.shape[1], size))
        earned = np.hstack([self.merits(scenes, piece).min(axis=3).mean(axis=2) for piece in pieces])
        return np.where(self.legal(choices), earned, -np.inf)

    def legal(self, choices: Indices) -> NDArray[np.bool_]:
        if not self.space.rules:
            return np.ones(choices.shape[:-1], dtype=bool)
        return self.space.legal(self.menu.points(choices).reshape(-1, len(self.space))).reshape(choices.shape[:-1])

    def hardest(self, scenes: Scenes, choices: Indices, count: int) -> Scenes:
        """The `count` scenes of each group that come nearest to being the worst for one of the choices."""
        if scenes.parts.shape[2] <= count:
            return scenes
        merits = self.merits(scenes, choices)
        kept = np.argsort((merits - merits.min(axis=3, keepdims=True)).min(axis=1), axis=2)[..., :count]
        conditions = np.take_along_axis(scenes.conditions, kept[..., None], axis=2)
        return Scenes(conditions, np.take_along_axis(scenes.parts, kept, axis=2))

    def random_choices(self, rng: np.random.Generator, count: int) -> Indices:
        """Up to `count` legal ones."""
        choices = self.menu.nearest(self.space.sample(rng, count))
        return choices[self.legal(choices)]


def span_of(condition: Knob, count: int) -> Floats:
    """On the unit interval: a condition's listed values, or `count` evenly spaced ones from end to end."""
    if condition.values is not None:
        return condition.to_unit(condition.choices)
    low, high = condition.to_unit([condition.low, condition.high])
    return np.linspace(low, high, count)


def _grid(conditions: list[Knob], most: int, rng: np.random.Generator) -> Floats:
    count = int(np.clip((most + 0.5) ** (1 / max(len(conditions), 1)), 2, 9))
    levels = [span_of(condition, count) for condition in conditions]
    if math.prod(map(len, levels)) <= most:
        return np.array(list(itertools.product(*levels)))
    return np.column_stack([rng.choice(values, most) for values in levels])
