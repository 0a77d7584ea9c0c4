"""A trained law: conditions in, a setting out."""

import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Self

import numpy as np

from labagent.errors import InputError, suggest
from labagent.expression import Expression
from labagent.knob import Value
from labagent.law.file import Across, LawFile, read_law, write_law
from labagent.law.policy import Menu, Sensor
from labagent.schema import within
from labagent.space import Setting, Space
from labagent.surrogates.base import Indices

ACROSS: tuple[Across, ...] = ("mean", "worst")


class Law:
    def __init__(self, file: LawFile) -> None:
        self.file = file
        self.knobs, self.conditions, self.parts = file.knobs, file.conditions, file.parts
        self.known = [name for name in file.conditions if name not in file.unknown]
        """The conditions that its answers depend on."""
        self.menu = Menu(file.knobs, file.levels)
        self.space = Space(file.knobs, [Expression(rule) for rule in file.rules])
        self.sensors = [Sensor(name, condition) for name, condition in file.conditions.items()]
        self._part_numbers = {name: number for number, name in enumerate(file.parts)}
        # In double precision, as in the exported C, so that both see the same highest score.
        self._policies = [
            [(layer[:-1], layer[-1]) for layer in (matrix.array().astype(float) for matrix in answer.policy)]
            for answer in file.answers
        ]

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        file = read_law(Path(path))
        with within(f"{path}: is damaged"):
            return cls(file)

    def save(self, path: str | PathLike[str]) -> None:
        write_law(Path(path), self.file)

    def __call__(
        self, conditions: Mapping[str, Value] | None = None, part: str | int | None = None, across: Across | None = None
    ) -> Setting:
        """The best setting for a known part, or else for all parts by their mean or their worst.

        A condition that is left out is held to its worst case. With none, the answer is the best fixed setting.
        """
        subject = self.subject(part, across)
        if (inputs := self._inputs({} if conditions is None else dict(conditions))) is not None:
            setting = self.menu.setting(self._choose(subject, inputs))
            if all(rule(setting) for rule in self.space.rules):
                return setting
        return self.menu.setting(np.array(self.file.answers[subject].fixed))

    def subject(self, part: str | int | None, across: Across | None) -> int:
        """The number of the answer for this part, or for all of them."""
        if part is None:
            if across is not None and across not in ACROSS:
                raise InputError(f"across should be 'mean' or 'worst', not {across!r:.60}")
            return len(self.parts) + ACROSS.index(across or self.file.across)
        if across is not None:
            raise InputError("give either a part, or how to combine all parts, not both")
        if (name := str(part)) not in self._part_numbers:
            self._part_numbers[name] = self._part_spelt_like(name)
        return self._part_numbers[name]

    def _part_spelt_like(self, name: str) -> int:
        """Spreadsheets and data frames turn part 003 into 3 or 3.0."""
        from labagent.tables.column import label_key

        key, *keys = (re.sub(r"^0+(?=\d+$)", "", label_key(each)) for each in (name, *self.parts))
        if keys.count(key) != 1:
            raise InputError(
                f"the law was not trained on part '{name}'; {suggest(name, self.parts)} "
                "(for a new part, name none, or tune it with the 'law' optimizer)"
            )
        return keys.index(key)

    def _inputs(self, conditions: Mapping[str, Value]) -> list[float] | None:
        """None if no condition is known."""
        for name in conditions.keys() - self.conditions.keys():
            raise InputError(f"the law has no condition '{name}'; {suggest(str(name), self.conditions)}")
        inputs, any_known = [], False
        for sensor in self.sensors:
            reading = sensor.unknown
            if (value := conditions.get(sensor.name)) is not None:
                given = sensor.read(value)
                if sensor.name not in self.file.unknown:
                    reading, any_known = given, True
            inputs += reading
        return inputs if any_known else None

    def _choose(self, subject: int, inputs: list[float]) -> Indices:
        *hidden, (last_weights, last_bias) = self._policies[subject]
        values = np.array(inputs)
        for weights, bias in hidden:
            values = np.maximum(values.dot(weights) + bias, 0.0)
        return self.menu.choose(values.dot(last_weights) + last_bias)
