"""What picks the frequencies: the built-in rules, or a learned policy.

The rules follow Qualcomm's: WALT's schedutil for the CPU, and the higher of two votes (bwmon for
bandwidth, memlat for latency) for DDR. Stock values are those that shipping phones use.
"""

from bisect import bisect_left
from collections.abc import Callable
from typing import NamedTuple

from labagent import policy
from labagent_sim.control import Control, Frequency, Range, Values
from labagent_sim.phone.soc import CORES, CPU_KHZ, CPU_MHZ, DDR_KHZ, DDR_MBPS, DDR_MHZ
from labagent_sim.phone.workloads import Slice

TUNABLES: dict[str, Control] = {
    "min_freq": Frequency(CPU_KHZ, CPU_KHZ[0], "cpu"),
    "max_freq": Frequency(CPU_KHZ, CPU_KHZ[-1], "cpu"),
    "hispeed_freq": Frequency(CPU_KHZ, 1_612_800, "cpu"),
    "hispeed_load": Range(30, 100, 90, "cpu"),
    "headroom": Range(1024, 2048, 1280, "cpu"),
    "up_rate_limit_us": Range(0, 50_000, 500, "cpu"),
    "down_rate_limit_us": Range(0, 200_000, 20_000, "cpu"),
    "input_boost_freq": Frequency(CPU_KHZ, 1_171_200, "cpu"),
    "input_boost_ms": Range(0, 500, 100, "cpu"),
    "ddr_min_freq": Frequency(DDR_KHZ, DDR_KHZ[0], "ddr"),
    "io_percent": Range(10, 100, 80, "ddr"),
    "up_scale": Range(0, 500, 250, "ddr"),
    "hyst_length": Range(0, 90, 10, "ddr"),
    "idle_mbps": Range(0, 2000, 1600, "ddr"),
    "guard_band_mbps": Range(0, 2000, 0, "ddr"),
    "ratio_ceil": Range(0, 2000, 400, "ddr"),
}

TOP_CPU, TOP_DDR = len(CPU_KHZ) - 1, len(DDR_KHZ) - 1
LEVELS = dict(zip(policy.GROUPS, (len(CPU_KHZ), len(DDR_KHZ)), strict=True))
WALT_WINDOW_MS = 20.0
BWMON_WINDOW_MS = 40.0
MEMLAT_MAP_MHZ = {960: 768, 1248: 1017, 1728: 1555, 2016: 1804, 2420: 2092}
MEMLAT_VOTES = tuple(DDR_MHZ.index(next(ddr for cpu, ddr in MEMLAT_MAP_MHZ.items() if mhz <= cpu)) for mhz in CPU_MHZ)
MEMLAT_LEAST_LOAD = 0.1


class Sample(NamedTuple):
    """A slice as it went."""

    work: Slice
    ms: float
    load: float  # of the busiest core, 0 to 1
    mbps: float
    cpu: int
    ddr: int
    celsius: float


Governor = Callable[[Sample, bool], tuple[int, int]]
"""From the last slice, and whether the screen has just been touched, to the CPU and DDR levels."""


class Schedutil:
    """Runs the CPU at its recent demand, plus headroom."""

    def __init__(self, knobs: Values) -> None:
        self.lowest, self.highest, self.hispeed, self.boost = (
            min(bisect_left(CPU_KHZ, knobs[name]), TOP_CPU)
            for name in ("min_freq", "max_freq", "hispeed_freq", "input_boost_freq")
        )
        self.hispeed_load = knobs["hispeed_load"] / 100
        self.headroom = knobs["headroom"] / 1024
        self.up_limit_ms = knobs["up_rate_limit_us"] / 1000
        self.down_limit_ms = knobs["down_rate_limit_us"] / 1000
        self.boost_ms = knobs["input_boost_ms"]
        self.level = 0
        self.average_mhz = self.boost_left_ms = self.unchanged_ms = 0.0

    def __call__(self, last: Sample, touched: bool) -> int:
        recent_mhz = last.load * CPU_MHZ[last.cpu]
        self.average_mhz += (recent_mhz - self.average_mhz) * last.ms / (last.ms + 2 * WALT_WINDOW_MS)
        wanted = bisect_left(CPU_MHZ, self.headroom * max(recent_mhz, self.average_mhz), 0, TOP_CPU)
        if last.load >= self.hispeed_load:
            wanted = max(wanted, self.hispeed)
        self.unchanged_ms += last.ms
        limit_ms = self.up_limit_ms if wanted > self.level else self.down_limit_ms
        if wanted != self.level and self.unchanged_ms >= limit_ms:
            self.level, self.unchanged_ms = wanted, 0.0
        self.boost_left_ms = self.boost_ms if touched else self.boost_left_ms - last.ms
        return min(max(self.level, self.lowest, self.boost if self.boost_left_ms > 0 else 0), self.highest)


class Bwmon:
    """Votes for the DDR level that carries the recent traffic; overshoots a rise and holds a peak."""

    def __init__(self, knobs: Values) -> None:
        self.usable = knobs["io_percent"] / 100
        self.up_scale = knobs["up_scale"] / 100
        self.hold_ms = knobs["hyst_length"] * BWMON_WINDOW_MS
        self.idle_mbps = knobs["idle_mbps"]
        self.guard_mbps = knobs["guard_band_mbps"]
        self.peak_mbps = self.hold_left_ms = 0.0

    def __call__(self, last: Sample) -> int:
        self.hold_left_ms -= last.ms
        rise = max(0.0, last.mbps - self.peak_mbps)
        if rise or self.hold_left_ms <= 0 or last.mbps < self.idle_mbps:
            self.peak_mbps, self.hold_left_ms = last.mbps, self.hold_ms
        wanted_mbps = self.peak_mbps + rise * self.up_scale + self.guard_mbps
        return bisect_left(DDR_MBPS, wanted_mbps / self.usable, 0, TOP_DDR)


def rule_governor(knobs: Values) -> Governor:
    schedutil, bwmon = Schedutil(knobs), Bwmon(knobs)
    floor = min(bisect_left(DDR_KHZ, knobs["ddr_min_freq"]), TOP_DDR)
    ratio_ceil = knobs["ratio_ceil"]

    def govern(last: Sample, touched: bool) -> tuple[int, int]:
        latency_bound = last.work.instructions_per_miss <= ratio_ceil and last.load >= MEMLAT_LEAST_LOAD
        memlat = MEMLAT_VOTES[last.cpu] if latency_bound else 0
        return schedutil(last, touched), max(floor, bwmon(last), memlat)

    return govern


def weights_of(kind: policy.Kind) -> dict[str, Control]:
    """The knobs of a learned policy."""
    return {
        name: Range(-policy.LARGEST_WEIGHT, policy.LARGEST_WEIGHT, stock=0.0, group=group)
        for group, levels in LEVELS.items()
        for row in policy.weight_rows(kind, group, levels)
        for name in row
    }


def learned_governor(kind: policy.Kind, knobs: Values) -> Governor:
    cpu, ddr = (policy.build_policy(kind, group, levels, knobs) for group, levels in LEVELS.items())

    def govern(last: Sample, touched: bool) -> tuple[int, int]:
        counters = counters_of(last)
        return cpu(counters), ddr(counters)

    return govern


CORE_CLOCKS = tuple(policy.share(level, TOP_CPU) for level in range(TOP_CPU + 1))
MEMORY_CLOCKS = tuple(policy.share(level, TOP_DDR) for level in range(TOP_DDR + 1))


def counters_of(last: Sample) -> policy.Counters:
    """What /proc/stat, the clock nodes and the thermal zone would show for a slice."""
    peak = last.load * policy.ONE
    load = peak * last.work.threads / CORES
    return policy.Counters(
        policy.ONE,
        int(load),
        int(peak),
        int(load * last.work.system),
        int(policy.ONE * last.work.iowait_ms / last.ms / CORES),
        CORE_CLOCKS[last.cpu],
        MEMORY_CLOCKS[last.ddr],
        policy.heat(int(last.celsius * 1000)),
    )
