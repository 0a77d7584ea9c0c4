"""The simulated devices that laws are judged on, with their noise-free truth."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks import regulator
from labagent.knob import Condition, Floats, Knob
from labagent.law.arena import Arena, Subject
from labagent.law.policy import Menu, levels_of
from labagent.law.search import evolve
from labagent.space import Setting, Space
from labagent.surrogates.base import Flattening, Indices
from labagent.tables.dataset import Dataset
from labagent_sim import chip
from labagent_sim.imperfections import DEFAULT_NOISE
from labagent_sim.sample import chip_sample

TRIES = 200_000  # all of the chip's settings


@dataclass(frozen=True)
class Device:
    data: Callable[[int], Dataset]
    """So many noisy rows."""
    truth: Callable[[str, Mapping[str, Any]], Any]
    reading: Callable[[str, Mapping[str, Any], np.random.Generator], float]


def chip_data(rows: int) -> Dataset:
    table = chip_sample(rows, seed=0)
    knobs = {name: Knob(low=int(each.low), high=int(each.high)) for name, each in chip.REGISTERS.items()}
    conditions = {name: Condition(low=-1.0, high=1.0) for name in chip.CONDITIONS}
    inputs, parts = table[[*knobs, *conditions]], table["device"].to_numpy() - 1
    return Dataset(knobs, conditions, inputs, table["y"].to_numpy(), "y", False, list(chip.PARTS), parts)


def _chip_reading(part: str, values: Mapping[str, Any], rng: np.random.Generator) -> float:
    exact = chip.measure(chip.die_of(part), values)
    return float(chip.merit({name: value * rng.lognormal(0, DEFAULT_NOISE) for name, value in exact.items()}))


DEVICES = {
    "chip": Device(chip_data, lambda part, values: chip.merit(chip.measure(chip.die_of(part), values)), _chip_reading),
    "regulator": Device(
        regulator.regulator_data,
        regulator.loss_mw,
        lambda part, values, rng: float(regulator.loss_mw(part, values) * rng.lognormal(0, regulator.NOISE)),
    ),
}


class Truth:
    """A device's noise-free merit on some parts, in the shape of a surrogate, so that it can be searched like one."""

    def __init__(self, device: Device, parts: Sequence[str]) -> None:
        self.device, self.parts, self.data = device, parts, device.data(20_000)
        self.sign = -1 if self.data.minimize else 1
        self.axes = Space({**self.data.knobs, **self.data.conditions})
        menu = Menu(self.data.knobs, {name: levels_of(knob) for name, knob in self.data.knobs.items()})
        self.arena = Arena(self, Flattening(0, 1, 0), self.data.space, menu, dict(self.data.conditions))

    def predict(self, points: Floats, parts: Indices) -> Floats:
        merit = np.empty(len(points))
        for part in np.unique(parts):
            values = self.axes.columns(points[parts == part], list(self.axes.knobs))
            merit[parts == part] = self.sign * self.device.truth(self.parts[part], values)
        return merit

    def merits(self, subject: Subject, settings: Sequence[Setting], cases: Sequence[Setting]) -> Floats:
        """Of each setting in its case. Conditions that the cases leave out are at their worst."""
        scenes, knobs = self._scenes(subject, cases), self.data.space.encode(settings)
        shape = scenes.parts.shape
        points = np.concatenate([np.broadcast_to(knobs[:, None, None], (*shape, knobs.shape[1])), scenes.conditions], 3)
        return self.predict(points.reshape(scenes.parts.size, -1), scenes.parts.ravel()).reshape(shape).min(2).mean(1)

    def optima(self, subject: Subject, cases: Sequence[Setting]) -> Floats:
        rng, found = np.random.default_rng(0), []
        for case in cases:
            scenes = self._scenes(subject, [case])
            tries = TRIES if scenes.per_case == 1 and self.data.space.size else TRIES // 10
            best = evolve(self.arena, scenes, tries, rng, self.arena.random_choices(rng, 8))
            found.append(self.arena.earnings(scenes, best[:, None]).item())
        return np.array(found)

    def cases(self, count: int, unknown: Sequence[str] = ()) -> list[Setting]:
        space = Space({name: each for name, each in self.data.conditions.items() if name not in unknown})
        return list(map(space.decode, space.sample(np.random.default_rng(7), count)))

    def _scenes(self, subject: Subject, cases: Sequence[Setting]) -> Any:
        return scenes_of(self.arena, subject, cases)


def scenes_of(arena: Arena, subject: Subject, cases: Sequence[Setting]) -> Any:
    units = [
        [each.to_unit(case[name]) if name in case else 0.5 for name, each in arena.conditions.items()] for case in cases
    ]
    known = np.array([name in cases[0] for name in arena.conditions])
    return arena.scenes(subject, np.array(units), known, np.random.default_rng(0), 9)
