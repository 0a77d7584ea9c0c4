"""The tunables that are worth searching on known kernels, and ranges in which a phone stays usable."""

from typing import Literal, NamedTuple

from labagent_adb.throttling import CPUFREQ


class Span(NamedTuple):
    low: int
    high: int
    step: int = 1


Part = Literal["all", "lower", "upper"]
"""Of the nearest table of frequencies."""


class Family(NamedTuple):
    group: str
    folders: tuple[str, ...]
    tunables: dict[str, Span | Part]


_POLICY = f"{CPUFREQ}/policy*"
_DEVFREQ = "/sys/class/devfreq"
BUS_DCVS = "/sys/devices/system/cpu/bus_dcvs/DDR"
_KGSL = "/sys/class/kgsl/kgsl-3d0"

FAMILIES = (
    Family("cpu", (_POLICY,), {"scaling_min_freq": "lower", "scaling_max_freq": "upper"}),
    Family(
        "cpu",
        # Without a governor per policy, there is one folder for all.
        tuple(
            f"{parent}/{governor}"
            for parent in (_POLICY, CPUFREQ)
            for governor in ("schedutil", "walt", "sched_pixel", "interactive")
        ),
        {
            "rate_limit_us": Span(0, 20_000, 500),
            "up_rate_limit_us": Span(0, 20_000, 500),
            "down_rate_limit_us": Span(0, 50_000, 500),
            "hispeed_freq": "all",
            "hispeed_load": Span(50, 100),
            "pl": Span(0, 1),
            "go_hispeed_load": Span(50, 100),
            "target_loads": Span(50, 99),
            "above_hispeed_delay": Span(0, 100_000, 1000),
            "min_sample_time": Span(0, 100_000, 1000),
            "timer_rate": Span(10_000, 50_000, 10_000),
        },
    ),
    Family(
        "sched",
        ("/proc/sys/walt", "/proc/sys/kernel"),
        {
            "sched_downmigrate": Span(40, 95),
            "sched_upmigrate": Span(60, 100),
            "sched_group_downmigrate": Span(40, 95),
            "sched_group_upmigrate": Span(60, 100),
        },
    ),
    Family("sched", ("/proc/sys/walt/input_boost",), {"input_boost_ms": Span(0, 300, 10)}),
    Family("sched", ("/proc/vendor_sched",), {"dvfs_headroom": Span(1024, 1536, 4)}),
    Family("sched", ("/proc/vendor_sched/groups/ta",), {"uclamp_min": Span(0, 512)}),
    Family("sched", ("/dev/cpuctl/top-app",), {"cpu.uclamp.min": Span(0, 50), "cpu.uclamp.max": Span(50, 100)}),
    Family("sched", ("/dev/stune/top-app",), {"schedtune.boost": Span(0, 50)}),
    Family(
        "ddr",
        (f"{_DEVFREQ}/*ddr-bw/bw_hwmon", f"{_DEVFREQ}/*cpubw/bw_hwmon", f"{BUS_DCVS}/*bwmon-ddr"),
        {
            "io_percent": Span(20, 100),
            "sample_ms": Span(2, 20),
            "window_ms": Span(20, 100),
            "hist_memory": Span(0, 40),
            "hyst_length": Span(0, 30),
            "up_scale": Span(0, 500, 10),
            "idle_mbps": Span(0, 2000, 50),
        },
    ),
    Family(
        "ddr",
        (f"{_DEVFREQ}/*ddr-lat/mem_latency", f"{_DEVFREQ}/*mif_cpu*_memlat*/mem_latency"),
        {"ratio_ceil": Span(50, 4000, 50)},
    ),
    Family("ddr", (f"{BUS_DCVS}/*latfloor",), {"ipm_ceil": Span(1000, 50_000, 1000)}),
    Family("ddr", (f"{_DEVFREQ}/*devfreq_mif",), {"min_freq": "lower"}),
    Family("gpu", (f"{_KGSL}/devfreq",), {"min_freq": "lower", "max_freq": "upper"}),
    Family("gpu", (_KGSL,), {"idle_timer": Span(20, 200, 10)}),
    Family("gpu", ("/sys/devices/platform/*.mali",), {"hint_min_freq": "lower"}),
)

PER_BOUNDARY = ("sched_downmigrate", "sched_upmigrate")
"""Vectors with a value for each pair of neighbouring clusters. Of other vectors only the first is tuned."""
MEMORY_CLOCKS = (f"{_DEVFREQ}/*ddr-bw", f"{_DEVFREQ}/*cpubw", f"{_DEVFREQ}/*devfreq_mif", BUS_DCVS)
