"""Looking a phone over, without writing to it."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from labagent_adb import boosts, power, steady, throttling
from labagent_adb.config import AdbConfig, Battery
from labagent_adb.link import Link
from labagent_adb.ordering import kernel_pairs
from labagent_adb.shell import Texts
from labagent_adb.spelling import number
from labagent_adb.tunables import FAMILIES, MEMORY_CLOCKS, PER_BOUNDARY, Part, Span

_TABLES = ("scaling_available_frequencies", "available_frequencies")
_SOC_RAILS = re.compile(r"CPU|MIF|_INT|G3D|GPU|MEM|DDR|VDD2")
_DAEMONS = re.compile(r"perfd|perf-hal|power-hal|mpdecision")
_CPU_ZONES = re.compile(r"^(cpu|BIG$|tsens)")


@dataclass
class Tunable:
    name: str
    node: str
    element: int | None
    knob: dict[str, Any]
    """Its table under [knobs]."""


@dataclass
class Survey:
    tunables: list[Tunable]
    rules: list[str]
    rails: list[str]
    gauge: Battery | None
    daemons: list[str]
    memory_clock: str | None
    cpu_zone: str | None


def survey(link: Link, config: AdbConfig) -> Survey:
    throttling.outlast(link, config.patience)
    tunables = _tunables(link, config.boost_time)
    rails = power.find_rails(link)
    # Samsung's gauges give current_now in mA, and microamps under this name.
    gauges = (Battery(current="batt_current_ua_now"), Battery())
    clocks = link.scan(*(f"{clock}/available_frequencies" for clock in MEMORY_CLOCKS))
    zones = link.scan("/sys/class/thermal/thermal_zone*/type").values()
    return Survey(
        tunables=tunables,
        rules=list(_rules(tunables)),
        rails=list(filter(_SOC_RAILS.search, rails)) or rails,
        gauge=next((battery for battery in gauges if power.Gauge(battery).usable(link)), None),
        daemons=list(filter(_DAEMONS.search, steady.services(link))),
        memory_clock=next(map(posixpath.dirname, clocks), None),
        cpu_zone=next(filter(_CPU_ZONES.search, zones), None),
    )


def _tunables(link: Link, boost_time: float) -> list[Tunable]:
    texts: Texts = {}
    kinds: dict[str, tuple[str, Span | Part]] = {}
    for group, folders, extents in FAMILIES:
        found = link.scan(*(f"{folder}/{name}" for folder in folders for name in extents))
        texts |= found
        kinds |= {node: (group, extents[posixpath.basename(node)]) for node in found}
    texts |= boosts.at_rest(link, texts, boost_time)
    tables = link.read(
        {table for node, (_, extent) in kinds.items() if isinstance(extent, str) for table in _tables(node)}
    )
    tunables = []
    taken: Counter[str] = Counter()
    for node, (group, extent) in kinds.items():
        words = texts[node].split()
        table = next((tables[path] for path in _tables(node) if path in tables), "")
        for element, word in enumerate(words if node.endswith(PER_BOUNDARY) else words[:1]):
            stock = number(node, word)
            if stock is not None and (values := _extent(extent, stock, table)):
                name = _name(node, group) + (f"_{element}" if node.endswith(PER_BOUNDARY) and words[1:] else "")
                taken[name] += 1
                name += f"_{taken[name]}" if taken[name] > 1 else ""
                knob = values | {"stock": stock, "group": group}
                tunables.append(Tunable(name, node, element if words[1:] else None, knob))
    return tunables


def _tables(node: str) -> list[str]:
    """Where its frequencies may be listed, nearest first."""
    folder = posixpath.dirname(node)
    return [f"{place}/{name}" for place in (folder, posixpath.dirname(folder)) for name in _TABLES]


def _extent(extent: Span | Part, stock: float, table: str) -> dict[str, Any] | None:
    if isinstance(extent, Span):
        low, high = min(extent.low, int(stock)), max(extent.high, int(stock))
        return {"low": low, "high": high} | ({"step": extent.step} if extent.step > 1 else {})
    frequencies = sorted({int(word) for word in table.split() if word.isdecimal()})
    middle = len(frequencies) // 2
    part = {"all": frequencies, "lower": frequencies[: middle + 1], "upper": frequencies[middle:]}[extent]
    values = sorted({*part, *([stock] if stock in frequencies else [])})
    return {"values": values} if len(values) > 1 else None


def _name(node: str, group: str) -> str:
    """Such as cpu4_hispeed_freq, ddr_io_percent and gpu_max_freq."""
    folder, name = posixpath.split(node)
    name = name.removeprefix("scaling_").removeprefix("cpu.").replace(".", "_")
    cluster = re.search(r"(?:policy|cpu)(\d+)", folder)
    prefix = [] if group == "sched" or (cluster and group == "cpu") else [group]
    return "_".join([*prefix, *([f"cpu{cluster[1]}"] if cluster else []), name])


def _rules(tunables: list[Tunable]) -> Iterator[str]:
    names = {(tunable.node, tunable.element): tunable.name for tunable in tunables}
    for low, high in kernel_pairs(dict.fromkeys(tunable.node for tunable in tunables)):
        for (node, element), name in names.items():
            if node == low and (high, element) in names:
                yield f"{name} <= {names[high, element]}"
