"""A data set like the thesis's: random settings in random conditions, on nine parts."""

import numpy as np
import pandas as pd

from labagent_sim import chip
from labagent_sim.imperfections import DEFAULT_NOISE


def chip_sample(rows: int, seed: int) -> pd.DataFrame:
    """`rows` noisy runs in all, shared evenly among the parts."""
    rng = np.random.default_rng(seed)
    each, spare = divmod(rows, len(chip.PARTS))
    tables = [_runs_on(part, each + (index < spare), rng) for index, part in enumerate(chip.PARTS)]
    return pd.concat(tables, ignore_index=True)


def _runs_on(part: str, rows: int, rng: np.random.Generator) -> pd.DataFrame:
    inputs = {name: rng.uniform(c.low, c.high, rows) for name, c in chip.CONDITIONS.items()} | {
        name: rng.integers(int(r.low), int(r.high), rows, endpoint=True) for name, r in chip.REGISTERS.items()
    }
    exact = chip.measure(chip.die_of(part), inputs)
    noisy = {name: column * rng.lognormal(0, DEFAULT_NOISE, rows) for name, column in exact.items()}
    return pd.DataFrame({"device": np.full(rows, int(part)), **inputs, **noisy, "y": chip.merit(noisy)})
