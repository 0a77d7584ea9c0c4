"""A second simulated device, as unlike the chip as can be, to keep surrogates and laws general.

A switching regulator whose loss is minimised. It has continuous, logarithmic, listed and text knobs, a text
condition, parts named by text, a code with per-value quirks, two rival modes and a long tail.
"""

from random import Random
from typing import Any

import numpy as np
import pandas as pd

from labagent.knob import Condition, Knob
from labagent.space import Space
from labagent.tables.dataset import Dataset

KNOBS = {
    "dead_time": Knob(low=2.0, high=30.0),
    "frequency": Knob(low=200.0, high=4000.0, log=True),
    "trim": Knob(low=0, high=127),
    "drive": Knob(low=0, high=7),
    "phases": Knob(values=[1, 2, 4]),
    "mode": Knob(values=["pwm", "pfm", "burst"]),
}
CONDITIONS = {
    "load": Condition(low=0.1, high=5.0),
    "temperature": Condition(low=-40.0, high=125.0),
    "rail": Condition(values=["core", "io"]),
}
PARTS = ["lot A/1", "lot A/2", "lot B/1", "lot B/2", "lot C/1"]
NOISE = 0.02
_DRIVE_QUIRKS = np.array([0.10, 0.0, 0.14, 0.03, 0.12, 0.0, 0.16, 0.05])


def loss_mw(part: str, values: Any) -> Any:
    """The noise-free loss, for numbers or whole columns."""
    spread = Random(f"regulator {part}").normalvariate
    delay, offset, resistance = spread(0, 2), spread(0, 10), spread(1, 0.1)
    dead_time, frequency, trim, drive, phases, load, temperature = (
        np.asarray(values[name], dtype=float) for name in [*list(KNOBS)[:-1], "load", "temperature"]
    )
    mode, is_io = np.asarray(values["mode"]), np.asarray(values["rail"]) == "io"
    best_frequency = np.where(mode == "pwm", 1500, np.where(mode == "pfm", 450, 800)) * load**0.25
    penalty = (
        0.9 * np.log(frequency / best_frequency) ** 2
        + ((dead_time - (20 - 1.5 * drive + delay + temperature / 30)) / 8) ** 2
        + ((trim - (55 + offset + 20 * is_io - temperature / 8)) / 35) ** 2
        + 0.25 * np.log(resistance * (load + 0.5) / 1.4 / phases) ** 2
        + np.where(mode == "pwm", 0.5 / (1 + load**2), np.where(mode == "pfm", 0.12 * load, 0.3))
        + _DRIVE_QUIRKS[drive.astype(int)]
    )
    return 100 * resistance * (1 + 0.1 * load) * (1 + penalty)


def regulator_data(rows: int, seed: int = 0, parts: list[str] = PARTS) -> Dataset:
    rng = np.random.default_rng(seed)
    space = Space({**KNOBS, **CONDITIONS})
    inputs = pd.DataFrame(space.columns(space.sample(rng, rows), list(space.knobs)))
    part = np.arange(rows) % len(parts)
    target = np.choose(part, [loss_mw(name, inputs) for name in parts]) * rng.lognormal(0, NOISE, rows)
    return Dataset(KNOBS, CONDITIONS, inputs, target, "loss", True, parts, part)
