"""Learned clock policies (Sadasivam et al., DAC 2018): counters in, a frequency level out.

Everything is integer arithmetic that fits 32 bits, so a phone's shell and the simulator pick the same
level from the same counters.
"""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from math import ceil, log
from operator import mul
from typing import Literal, NamedTuple

Kind = Literal["sigmoid", "argmax"]

ONE = 1024
"""Counters and weights are fixed-point: this stands for 1.0."""

GROUPS = ("cpu", "ddr")
WEIGHT_RANGE = (-6.0, 6.0)
"""The range to search: wide enough to hold a policy that follows the load as schedutil does."""

LARGEST_WEIGHT = 255.0
"""Eight products of this weight and a full counter still fit a signed 32-bit integer."""

COLD_MILLIDEGREES, HOT_MILLIDEGREES = 20_000, 100_000

REWARD = "(1 if time <= stock.time else stock.time - time) * max(0, 1 - power / (2 * stock.power))"
"""The paper's reward, to maximize. The built-in governor scores 0.5."""


class Counters(NamedTuple):
    """One period as a policy sees it. Each counter runs from 0 to ONE.

    Ticks are differences of the `cpuN` rows of /proc/stat. Busy ticks are user, nice, system, irq and
    softirq; all ticks are those, idle and iowait.
    """

    bias: int  # always ONE
    load: int  # share(busy ticks, all ticks), summed over the cores
    peak: int  # the same for the busiest core
    system: int  # share(system + irq + softirq ticks, all ticks), summed over the cores
    iowait: int  # share(iowait ticks, all ticks), summed over the cores
    core_clock: int  # share(the CPU's current level, its top level); the lowest level is 0
    memory_clock: int  # the same for DDR
    heat: int  # heat(the SoC's temperature)


Policy = Callable[[Counters], int]


def share(part: int, whole: int) -> int:
    """`part / whole` as a counter, rounded down. `whole` must stay under two million."""
    return min(max(part, 0), whole) * ONE // whole if whole > 0 else 0


def heat(millidegrees: int) -> int:
    """A temperature as a counter."""
    return share(millidegrees - COLD_MILLIDEGREES, HOT_MILLIDEGREES - COLD_MILLIDEGREES)


def fixed(weight: float) -> int:
    """A knob's value as a fixed-point weight, saturating at LARGEST_WEIGHT."""
    return round(min(max(weight, -LARGEST_WEIGHT), LARGEST_WEIGHT) * ONE)


def weight_names(prefix: str) -> list[str]:
    """The knobs of one row of weights, in the counters' order: `cpu_bias`, `cpu_load`, ..."""
    return [f"{prefix}_{counter}" for counter in Counters._fields]


def weight_rows(kind: Kind, group: str, levels: int) -> list[list[str]]:
    """A group's knobs: one row for `sigmoid`, and a row per level (`cpu0_bias`, ...) for `argmax`."""
    if kind == "sigmoid":
        return [weight_names(group)]
    return [weight_names(f"{group}{level}") for level in range(levels)]


def thresholds(levels: int) -> list[int]:
    """The dot products at which `round((levels - 1) * sigmoid(dot))` steps up.

    The sigmoid policy's level is the number of thresholds that the dot product reaches (`>=`).
    """
    boundaries = ((level - 0.5) / (levels - 1) for level in range(1, levels))
    return [ceil(log(boundary / (1 - boundary)) * ONE * ONE) for boundary in boundaries]


def sigmoid_policy(weights: Sequence[int], levels: int) -> Policy:
    """The paper's CEM-2 model."""
    steps = thresholds(levels)
    return lambda counters: bisect_right(steps, sum(map(mul, weights, counters)))


def argmax_policy(rows: Sequence[Sequence[int]]) -> Policy:
    """The paper's CEM-1 model. A tie goes to the lower level."""
    import numpy as np

    matrix = np.array(rows, dtype=np.int64)
    return lambda counters: int(matrix.dot(counters).argmax())


def build_policy(kind: Kind, group: str, levels: int, knobs: Mapping[str, float]) -> Policy:
    """One group's policy from a setting. A weight that the setting leaves out is zero."""
    rows = [[fixed(knobs.get(name, 0.0)) for name in row] for row in weight_rows(kind, group, levels)]
    return sigmoid_policy(rows[0], levels) if kind == "sigmoid" else argmax_policy(rows)
