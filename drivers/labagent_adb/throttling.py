"""Telling whether the phone ran at full speed. A frequency limit reads as what is in effect, not as what was asked."""

import logging
import re
from collections.abc import Mapping

from labagent.errors import BenchFault
from labagent_adb.link import Link
from labagent_adb.shell import Texts, globs

log = logging.getLogger(__name__)
CPUFREQ = "/sys/devices/system/cpu/cpufreq"
_COOLING = "/sys/class/thermal/cooling_device*"
PROBE = "show " + globs(
    [
        *(f"{_COOLING}/{name}" for name in ("type", "cur_state", "stats/total_trans")),
        *(f"{CPUFREQ}/policy*/{name}" for name in ("scaling_min_freq", "scaling_max_freq", "stats/time_in_state")),
    ]
)
_SLOWS_CLOCKS = re.compile(r"cpufreq|gpufreq|devfreq|cpu-isolate|kgsl|^gpu$")
TIME_BELOW_FLOOR = 0.1


def is_limit(node: str) -> bool:
    return node.startswith("/") and node.endswith(("min_freq", "max_freq"))


def outlast(link: Link, patience: float) -> None:
    """A limit that is read while the phone is throttled would be restored as if it were stock."""
    deadline, told = link.clock.now() + patience, ""
    while why := cooling(probe := link.ask(PROBE), probe):
        if why != told:
            log.info("waiting to read stock limits: %s", told := why)
        if link.clock.now() > deadline:
            raise BenchFault(f"stock limits cannot be read: {why}; let the phone cool", blameless=True)
        link.clock.sleep(1.0)


def ceilings(probe: Texts) -> dict[str, int]:
    return {
        node: int(text)
        for node, text in probe.items()
        if node.endswith("/scaling_max_freq") and text.strip().isdecimal()
    }


def usual_ceilings(link: Link, stock: Texts) -> dict[str, list[int]]:
    """Each cluster's frequencies, up to its stock limit."""
    texts = link.scan(*(f"{CPUFREQ}/policy*/scaling_{name}" for name in ("max_freq", "available_frequencies")))
    usual = {}
    for node, top in ceilings(texts | stock).items():
        table = texts.get(node.replace("max_freq", "available_frequencies"), "").split()
        usual[node] = sorted({top, *(int(khz) for khz in table if khz.isdecimal() and int(khz) < top)})
    return usual


def expected_ceilings(usual: Mapping[str, list[int]], target: Texts) -> dict[str, int]:
    """A limit that is written may be rounded down to the next frequency, but no further."""
    asked = ceilings(target)
    return {
        node: max((khz for khz in table if khz <= asked.get(node, khz)), default=0) for node, table in usual.items()
    }


def cooling(before: Texts, after: Texts) -> str | None:
    """Which cooling device slowed a clock, at either probe or between them."""
    for node, kind in after.items():
        if node.endswith("/type") and "cooling_device" in node and _SLOWS_CLOCKS.search(kind):
            state, changes = (node.removesuffix("type") + name for name in ("cur_state", "stats/total_trans"))
            if {before.get(state, "0"), after.get(state, "0")} != {"0"} or before.get(changes) != after.get(changes):
                return f"the cooling device {kind} was active"
    return None


def evidence(before: Texts, after: Texts, usual: Mapping[str, int]) -> str | None:
    """Why the phone did not run at full speed between two probes, if it did not."""
    for node, ceiling in (*ceilings(before).items(), *ceilings(after).items()):
        if ceiling < usual.get(node, 0):
            return f"{node} was down from {usual[node]} to {ceiling}"
    for node in ceilings(after):
        folder = node.removesuffix("/scaling_max_freq")
        floor = min(int(probe.get(f"{folder}/scaling_min_freq") or 0) for probe in (before, after))
        ticks = residency(before, after, folder)
        # An old kernel's floor may lie between two frequencies, and then either is in order.
        lowest = max((khz for khz in ticks if khz <= floor), default=0)
        if sum(count for khz, count in ticks.items() if khz < lowest) > TIME_BELOW_FLOOR * sum(ticks.values()):
            return f"{folder} ran below its scaling_min_freq of {floor}"
    return cooling(before, after)


def residency(before: Texts, after: Texts, folder: str) -> dict[int, int]:
    """The ticks that a cluster spent at each frequency."""
    start, end = (
        dict(re.findall(r"^(\d+) (\d+)$", probe.get(f"{folder}/stats/time_in_state", ""), re.MULTILINE))
        for probe in (before, after)
    )
    return {int(khz): max(int(end[khz]) - int(start[khz]), 0) for khz in end if khz in start}
