"""The silicon: operating points, power, memory latency and heat.

The operating points are the Snapdragon 855's (big cluster and DDR). The two CPU power constants are
fitted to kdrag0n/freqbench's measurements of that chip. Every other constant is assumed.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import exp
from random import Random

CORES = 3
CPU_MILLIVOLTS = {
    825_600: 756,
    940_800: 756,
    1_056_000: 756,
    1_171_200: 756,
    1_286_400: 756,
    1_401_600: 756,
    1_497_600: 776,
    1_612_800: 804,
    1_804_800: 844,
    1_920_000: 860,
    2_131_200: 920,
    2_227_200: 944,
    2_419_200: 1000,
}
CPU_KHZ = tuple(CPU_MILLIVOLTS)
CPU_MHZ = tuple(khz / 1000 for khz in CPU_KHZ)
DDR_MHZ = (300, 451, 547, 681, 768, 1017, 1296, 1555, 1804, 2092)
DDR_KHZ = tuple(mhz * 1000 for mhz in DDR_MHZ)
DDR_MBPS = (1144, 1720, 2086, 2597, 2929, 3879, 4943, 5931, 6881, 7980)

SWITCHING_MW_PER_MHZ_V2 = 0.3025
LEAKAGE_MW_PER_V = 83.3
FIT_CELSIUS = 45.0
LEAKAGE_DOUBLING_CELSIUS = 35.0
STALLED_ACTIVITY = 0.45  # a core that waits for memory still clocks its front end
IDLE_LEAKAGE = 0.3  # an idle core is powered down for most of its idle time
CLUSTER_ACTIVITY = 0.08  # the cluster's clock tree runs whatever the cores do

DDR_VOLTS = (0.60, 0.60, 0.64, 0.68, 0.68, 0.75, 0.80, 0.80, 0.87, 0.92)
DDR_MW_PER_MHZ_V2 = 0.16
DDR_MJ_PER_MB = 0.05
DDR_LATENCY_MS = tuple((80 + 50_000 / mhz) * 1e-6 for mhz in DDR_MHZ)
CACHE_LINE_MB = 64e-6
REST_OF_SOC_MW = 180.0

CPU_SWITCH_MS, CPU_SWITCH_MJ = 0.05, 0.03
DDR_SWITCH_MS, DDR_SWITCH_MJ = 0.10, 0.08

THERMAL_TIME_CONSTANT_MS = 25_000.0
THROTTLE_CELSIUS = 70.0
CELSIUS_PER_THROTTLE_STEP = 1.5


@dataclass(frozen=True)
class Silicon:
    """How one part differs from the measured one."""

    extra_volts: float = 0.0
    leakage: float = 1.0
    memory_power: float = 1.0
    memory_latency: float = 1.0
    celsius_per_mw: float = 0.018

    @cached_property
    def volts(self) -> list[float]:
        return [millivolts / 1000 + self.extra_volts for millivolts in CPU_MILLIVOLTS.values()]

    @cached_property
    def switching_mw(self) -> list[float]:
        """Per level: one core that never stalls."""
        return [SWITCHING_MW_PER_MHZ_V2 * mhz * v * v for mhz, v in zip(CPU_MHZ, self.volts, strict=True)]

    @cached_property
    def leakage_mw(self) -> list[float]:
        """Per level: one powered core at FIT_CELSIUS."""
        return [LEAKAGE_MW_PER_V * self.leakage * v for v in self.volts]

    @cached_property
    def memory_mw(self) -> list[float]:
        """Per DDR level, without traffic."""
        points = zip(DDR_MHZ, DDR_VOLTS, strict=True)
        return [DDR_MW_PER_MHZ_V2 * self.memory_power * mhz * v * v for mhz, v in points]

    def cpu_mw(self, level: int, executing: float, stalled: float, celsius: float) -> float:
        """The cluster's power, given how many cores execute and how many wait for memory, on average."""
        activity = executing + STALLED_ACTIVITY * stalled + CLUSTER_ACTIVITY
        powered = IDLE_LEAKAGE * CORES + (1 - IDLE_LEAKAGE) * (executing + stalled)
        warmth: float = 2 ** ((celsius - FIT_CELSIUS) / LEAKAGE_DOUBLING_CELSIUS)
        return self.switching_mw[level] * activity + self.leakage_mw[level] * powered * warmth


@lru_cache(maxsize=256)
def silicon_of(part: str) -> Silicon:
    """The part of that name. Fast silicon is binned to a lower voltage, and leaks more."""
    spread = Random(f"phone {part}").normalvariate
    speed = spread(0, 1)
    return Silicon(
        extra_volts=-0.015 * speed,
        leakage=exp(0.18 * speed + spread(0, 0.08)),
        memory_power=exp(spread(0, 0.08)),
        memory_latency=exp(spread(0, 0.03)),
        celsius_per_mw=Silicon.celsius_per_mw * exp(spread(0, 0.06)),
    )


def thermal_ceiling(celsius: float) -> int:
    """The highest CPU level that the thermal governor allows."""
    top = len(CPU_KHZ) - 1
    if celsius < THROTTLE_CELSIUS:
        return top
    return max(0, top - 1 - int((celsius - THROTTLE_CELSIUS) / CELSIUS_PER_THROTTLE_STEP))
