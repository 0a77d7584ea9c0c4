"""All legal settings, as points of the unit cube: one column per knob, one row per setting."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labagent.errors import InputError, suggest
from labagent.expression import Expression
from labagent.knob import Floats, Knob, Value

Setting = dict[str, Value]
REPAIR_ROUNDS = 300


class Space:
    def __init__(self, knobs: Mapping[str, Knob], rules: Sequence[Expression] = ()) -> None:
        self.knobs = dict(knobs)
        self.rules = list(rules)
        self.column = {name: index for index, name in enumerate(knobs)}
        for rule in rules:
            for name in sorted(rule.names - knobs.keys()):
                raise InputError(f"{rule}: '{name}' is not a knob; {suggest(name, knobs)}")
            for name, text in rule.texts_compared():
                if name in knobs and text not in knobs[name]:
                    raise InputError(
                        f"{rule}: {name} is never '{text}'; {suggest(text, map(str, knobs[name].choices))}"
                    )

    def __len__(self) -> int:
        return len(self.knobs)

    @cached_property
    def size(self) -> int | None:
        """How many settings there are before the rules; None if any knob is continuous."""
        return math.prod(knob.size or 0 for knob in self.knobs.values()) or None

    @cached_property
    def groups(self) -> list[list[int]]:
        """The columns of each knob group, in file order. Knobs without a group form one."""
        columns: dict[str | None, list[int]] = {}
        for index, knob in enumerate(self.knobs.values()):
            columns.setdefault(knob.group, []).append(index)
        return list(columns.values())

    def key(self, setting: Mapping[str, Value]) -> tuple[Value | None, ...]:
        """A setting's identity, for sets and dictionaries."""
        return tuple(map(setting.get, self.knobs))

    def encode(self, settings: Sequence[Mapping[str, Value]]) -> Floats:
        return np.column_stack(
            [knob.to_unit([setting[name] for setting in settings]) for name, knob in self.knobs.items()]
        )

    def decode(self, point: Floats) -> Setting:
        return {name: knob.value_at(unit) for (name, knob), unit in zip(self.knobs.items(), point, strict=True)}

    def columns(self, points: Floats, names: Sequence[str] | frozenset[str]) -> dict[str, NDArray[Any]]:
        """The values of the named knobs at each point."""
        return {name: self.knobs[name].from_unit(points[:, self.column[name]]) for name in names}

    def snap(self, points: Floats) -> Floats:
        """Move each point to where the setting that it stands for lies."""
        snapped = np.clip(points, 0.0, 1.0)
        for index, knob in enumerate(self.knobs.values()):
            if knob.values is not None:
                cells = len(knob.values)
                snapped[:, index] = (np.minimum(np.floor(snapped[:, index] * cells), cells - 1) + 0.5) / cells
            elif knob.size is not None:
                snapped[:, index] = knob.to_unit(knob.from_unit(snapped[:, index]))
        return snapped

    def features(self, points: Floats) -> Floats:
        """Inputs for a model that knows only numbers: an unordered knob becomes one column per value."""
        return np.column_stack(
            [
                np.floor(column * len(knob.choices))[:, None] == np.arange(len(knob.choices))
                if knob.kind == "unordered" and len(knob.choices) > 2
                else column
                for knob, column in zip(self.knobs.values(), points.T, strict=True)
            ]
        ).astype(float)

    def legal(self, points: Floats) -> NDArray[np.bool_]:
        obeyed = np.ones(len(points), dtype=bool)
        for rule in self.rules:
            obeyed &= self._obeys(rule, points)
        return obeyed

    def repair(self, points: Floats, rng: np.random.Generator) -> Floats:
        """Redraw the knobs of each broken rule until all hold. Points that never get there are dropped."""
        points = points.copy()
        broken = np.flatnonzero(~self.legal(points))
        for _ in range(REPAIR_ROUNDS):
            if not broken.size:
                break
            for rule in self.rules:
                rows = broken[~self._obeys(rule, points[broken])]
                columns = sorted(self.column[name] for name in rule.names)
                points[rows[:, None], columns] = rng.random((len(rows), len(columns)))
            broken = broken[~self.legal(points[broken])]
        return np.delete(points, broken, axis=0)

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """Up to `count` random legal points."""
        return self.snap(self.repair(rng.random((count, len(self))), rng))

    def grid(self, start: int, stop: int) -> Floats:
        """The legal points among those numbered `start` to `stop` of a discrete space."""
        numbers = np.arange(start, min(stop, self.size or 0))
        points = np.empty((len(numbers), len(self)))
        for index, knob in reversed(list(enumerate(self.knobs.values()))):
            numbers, level = np.divmod(numbers, knob.size or 1)
            points[:, index] = knob.to_unit(knob.level(level))
        return points[self.legal(points)]

    def objection(self, setting: Mapping[str, Value]) -> str | None:
        """Why this setting may not reach a device, if it may not."""
        for name in setting.keys() - self.knobs.keys():
            return f"'{name}' is not a knob; {suggest(name, self.knobs)}"
        for name, knob in self.knobs.items():
            if name not in setting:
                return f"knob '{name}' has no value"
            if setting[name] not in knob:
                return f"{name} = {setting[name]!r} is outside the knob's declared values ({knob})"
        for rule in self.rules:
            if not rule(setting):
                return f"it breaks the rule {rule}"
        return None

    def checked(self, setting: Mapping[str, Value]) -> Setting:
        """A user's setting with each value as its knob spells it, since a device may refuse 50.0 for 50."""
        if objection := self.objection(setting):
            raise InputError(objection)
        return {name: knob.spelling(setting[name]) for name, knob in self.knobs.items()}

    def _obeys(self, rule: Expression, points: Floats) -> NDArray[np.bool_]:
        return np.broadcast_to(np.asarray(rule(self.columns(points, rule.names)), dtype=bool), len(points))
