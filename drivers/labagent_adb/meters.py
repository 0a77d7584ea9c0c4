"""A run's metrics, from probes on either side of the workload and from what it printed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from labagent.errors import BenchFault, InputError, suggest
from labagent.process import ending
from labagent.run import Metrics
from labagent_adb import app_output, power, throttling
from labagent_adb.config import AdbConfig, Reading, Workload
from labagent_adb.found import Found
from labagent_adb.gates import Gates
from labagent_adb.link import Link
from labagent_adb.shell import Texts, call, globs, lines
from labagent_adb.spelling import number

CLOCK_SLIP = 0.1
_NEEDS = {"launch": "launch", "jank": "frames", "frame_time": "frames"}
"""The workload's key that a source depends on."""


@dataclass
class Trace:
    before: Texts = field(default_factory=dict)
    after: Texts = field(default_factory=dict)
    output: str = ""
    frames: str = ""


class Meters:
    def __init__(self, config: AdbConfig, gates: Gates) -> None:
        self.config, self.gates = config, gates
        self.gauge = power.Gauge(config.battery) if config.reads_from("battery") else None
        self._all_rails: list[str] = []
        for name, reading in config.read.items():
            key = _NEEDS.get(reading.source or "")
            if key and not any(getattr(workload, key) for workload in config.workloads.values()):
                raise InputError(f"read.{name}: it needs a workload with the key {key}; add one")
        for label, workload in config.workloads.items():
            for name, reading in workload.read.items():
                if _NEEDS.get(reading.source or "") == "frames" and not workload.frames:
                    raise InputError(f"workloads.{label}.read.{name}: name the app's package with the key frames")

    def discover(self, link: Link, found: Found) -> None:
        if self.gauge:
            self.gauge.discover(link, found)
        if self.config.reads_from("odpm"):
            self._all_rails = power.find_rails(link)
            if not self._all_rails:
                raise InputError('read: the phone has no ODPM rails; use from = "battery", or a meter on the bench')
        for name, reading in self.config.readings:
            for rail in (rail for rail in reading.rails if rail not in self._all_rails):
                raise InputError(f"read.{name}: the phone has no rail '{rail}'; {suggest(rail, self._all_rails)}")
            table = f"{throttling.CPUFREQ}/{reading.cluster}/stats/time_in_state"
            if reading.source == "frequency" and not link.read([table]):
                raise InputError(f"read.{name}: {link.missing(table)}")

    def readings(self, workload: Workload | None) -> dict[str, Reading]:
        """The device's metrics that this workload can give, and its own."""
        shared = {
            name: reading
            for name, reading in self.config.read.items()
            if (key := _NEEDS.get(reading.source or "")) is None or getattr(workload, key)
        }
        return shared | (workload.read if workload else {})

    def begin(self, readings: Mapping[str, Reading]) -> str:
        sampler = lines(call("save", "gauge", self.gauge.sampler), "launch gauge") if self.gauge else ""
        return lines(self._probes(readings), sampler, self._rails(readings), "stamp")

    def finish(self, readings: Mapping[str, Reading]) -> str:
        samples = "end gauge; tell gauge" if self.gauge else ""
        return lines("stamp", self._rails(readings), samples, self._probes(readings))

    def metrics(self, readings: Mapping[str, Reading], trace: Trace) -> Metrics:
        return {name: reading.scale * self._measure(name, reading, trace) for name, reading in readings.items()}

    def _probes(self, readings: Mapping[str, Reading]) -> str:
        return lines(
            throttling.PROBE,
            self.gauge.probe if self.gauge else "",
            self.gates.probe if any(reading.source == "temperature" for reading in readings.values()) else "",
            *(
                f'set -- {globs([reading.file])}; [ $# = 1 ] && get "$1" && '
                f'{call("record", f"file {reading.file}")} "$value"; :'
                for reading in readings.values()
                if reading.file
            ),
        )

    @staticmethod
    def _rails(readings: Mapping[str, Reading]) -> str:
        return power.RAILS_PROBE if any(reading.source == "odpm" for reading in readings.values()) else ""

    def _measure(self, name: str, reading: Reading, trace: Trace) -> float:
        before, after = trace.before, trace.after
        match reading.source:
            case "duration":
                return _duration(before, after)
            case "launch":
                return app_output.launch_ms(trace.output)
            case "jank":
                return app_output.jank_percent(trace.frames)
            case "frame_time":
                return app_output.frame_ms(trace.frames, reading.percentile)
            case "odpm":
                return power.rail_milliwatts(before, after, reading.rails or self._all_rails)
            case "battery" if self.gauge:
                return self.gauge.milliwatts(before, after)
            case "frequency":
                ticks = throttling.residency(before, after, f"{throttling.CPUFREQ}/{reading.cluster}")
                if not any(ticks.values()):
                    raise BenchFault(f"read.{name}: {reading.cluster} counted no time", blameless=True)
                return sum(khz * count for khz, count in ticks.items()) / sum(ticks.values()) / 1000
            case "temperature":
                if (celsius := self.gates.celsius(after)) is None:
                    raise BenchFault(f"read.{name}: the temperature cannot be read", blameless=True)
                return celsius
        if reading.file:
            return _in_file(name, reading, after) - (_in_file(name, reading, before) if reading.change else 0)
        return _extract(name, reading.pattern, trace.output)


def _duration(before: Texts, after: Texts) -> float:
    """By the time of day, unless that was set meanwhile: then by the coarse uptime."""
    spans = []
    for clock in ("clock", "/proc/uptime"):
        start, end = (re.match(r"\d+\.?\d*", probe.get(clock, "")) for probe in (before, after))
        if start and end:
            spans.append(round(float(end[0]) - float(start[0]), 6))
    if not spans:
        raise BenchFault("the phone has no clock that can be read; mount /proc", blameless=True)
    return spans[0] if spans[0] > 0 and abs(spans[0] - spans[-1]) < CLOCK_SLIP else spans[-1]


def _in_file(name: str, reading: Reading, probe: Texts) -> float:
    if (text := probe.get(f"file {reading.file}")) is None:
        raise BenchFault(f"read.{name}: {reading.file} is not one readable file on the phone; check the path")
    return _extract(name, reading.pattern, text)


def _extract(name: str, pattern: str | None, text: str) -> float:
    """The last match: programs print their result after their progress."""
    # Android's tools report "nothing happened" as a zero that would win any campaign.
    if pattern and re.search("(Total|This|Wait)Time", pattern) and re.search("^(Starting|TotalTime):", text, re.M):
        app_output.launch_ms(text)
    if pattern and re.search("[Jj]ank|percentile|frames", pattern) and "Total frames rendered" in text:
        app_output.frames_drawn(text)
    matches = re.findall(pattern, text, re.MULTILINE) if pattern else [text]
    if not matches:
        raise BenchFault(f"read.{name}: nothing matches '{pattern}'{ending(text)}")
    if (value := number("", matches[-1].strip())) is None:
        raise BenchFault(f"read.{name}: {matches[-1]!r:.80} is not a number; pick the number out with a pattern")
    return float(value)
