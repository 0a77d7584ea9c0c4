"""Ten kinds of application, each a fixed trace of short slices of work. All figures are assumed."""

from dataclasses import dataclass, replace
from functools import cache
from math import exp
from random import Random
from typing import NamedTuple

SLICES = 320
"""A trace is a sample of a few seconds. A run repeats it REPEATS times."""
REPEATS = 20

FRAME_MS = 1000 / 60


class Slice(NamedTuple):
    """What the busiest thread must do before the next slice begins."""

    kilocycles: float  # of execution, without stalls
    misses: float  # last-level cache misses
    overlap: float  # misses that are in flight at once
    threads: float  # all threads' work, as a multiple of the busiest one's
    instructions_per_miss: float
    system: float  # share of the work that is done in the kernel
    iowait_ms: float
    period_ms: float  # the slice lasts at least this long: a frame, or a pause
    is_frame: bool
    touched: bool


@dataclass(frozen=True)
class Phase:
    """A stretch of similar slices."""

    slices: int
    megacycles: float
    misses_per_kiloinstruction: float
    threads: float = 1.2
    overlap: float = 2.0
    instructions_per_cycle: float = 1.6
    system: float = 0.1
    iowait_ms: float = 0.0
    period_ms: float = 0.0
    is_frame: bool = False
    touched: bool = False
    scatter: float = 0.2


def frames(slices: int, megacycles: float, misses: float, threads: float, scatter: float = 0.2) -> Phase:
    return Phase(slices, megacycles, misses, threads, 3.0, period_ms=FRAME_MS, is_frame=True, scatter=scatter)


def pause(slices: int) -> Phase:
    return Phase(slices, 0.8, 3.0, system=0.4, period_ms=20.0)


def touch(phase: Phase) -> Phase:
    return replace(phase, touched=True)


WORKLOADS: dict[str, tuple[Phase, ...]] = {
    "launch": (
        touch(Phase(8, 8, 5.0, threads=1.5, system=0.5, iowait_ms=6)),
        Phase(22, 20, 3.0, threads=2.2, system=0.3, iowait_ms=1),
        frames(8, 12, 2.5, 1.8),
        pause(15),
    ),
    "scroll": (touch(frames(10, 13, 2.0, 1.8, 0.25)), frames(24, 8, 1.5, 1.6, 0.25), pause(6)),
    "video": (frames(1, 9, 4.0, 1.5), frames(11, 3.5, 5.0, 1.4)),
    "game": (frames(28, 16, 1.5, 2.3, 0.12), touch(frames(12, 20, 2.0, 2.5, 0.15))),
    "browse": (
        touch(Phase(5, 3, 3.0, system=0.4, period_ms=20)),
        Phase(20, 22, 2.0, threads=1.3, overlap=1.5, instructions_per_cycle=1.3),
        frames(14, 10, 2.5, 1.8),
        pause(14),
    ),
    "camera": (
        frames(26, 7, 5.0, 2.0, 0.1),
        touch(Phase(14, 16, 6.0, threads=2.8, overlap=6, instructions_per_cycle=2.0, iowait_ms=0.5)),
    ),
    "music": (Phase(1, 10, 1.0, iowait_ms=2, period_ms=20), pause(7)),
    "compute": (Phase(1, 30, 0.05, threads=3.0, instructions_per_cycle=2.4, system=0.01, scatter=0.05),),
    "stream": (Phase(1, 6, 40.0, threads=2.5, overlap=10, instructions_per_cycle=1.2, system=0.2),),
    "database": (
        Phase(12, 9, 9.0, overlap=1.2, instructions_per_cycle=1.0, system=0.25),
        Phase(8, 4, 4.0, system=0.6, iowait_ms=10),
    ),
}


@cache
def trace_of(workload: str) -> tuple[Slice, ...]:
    """The workload's phases, round and round. Every run of it gets the same work."""
    random = Random(workload)
    phases = [(phase, index == 0) for phase in WORKLOADS[workload] for index in range(phase.slices)]
    return tuple(_draw(*phases[index % len(phases)], random) for index in range(SLICES))


def _draw(phase: Phase, is_first: bool, random: Random) -> Slice:
    kilocycles = 1000 * phase.megacycles * exp(random.normalvariate(0, phase.scatter))
    miss_rate = phase.misses_per_kiloinstruction * exp(random.normalvariate(0, phase.scatter))
    return Slice(
        kilocycles=kilocycles,
        misses=kilocycles * phase.instructions_per_cycle * miss_rate,
        overlap=phase.overlap,
        threads=phase.threads,
        instructions_per_miss=1000 / miss_rate,
        system=phase.system,
        iowait_ms=phase.iowait_ms,
        period_ms=phase.period_ms,
        is_frame=phase.is_frame,
        touched=phase.touched and is_first,
    )
