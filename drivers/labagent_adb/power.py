"""The phone's own power meters: ODPM rails and the fuel gauge. The arithmetic is here, in 64 bits."""

import re
import statistics
from collections.abc import Sequence

from labagent.errors import BenchFault, InputError
from labagent_adb.config import Battery
from labagent_adb.found import Found
from labagent_adb.link import Link
from labagent_adb.shell import IMPORT_LIBRARY, Texts, call, globs, lines

RAILS_PROBE = "show " + globs(["/sys/bus/iio/devices/iio:device*/energy_value"])
RAIL_TRIES = 5
SUPPLIES = "/sys/class/power_supply"
_CHARGERS = ("usb", "pc_port", "ac", "dc", "wireless")
_INPUT_CURRENTS = ("input_current_now", "current_now")
SWITCHES = {
    f"{SUPPLIES}/battery/input_suspend": "1",
    "/sys/class/qcom-battery/input_suspend": "1",
    f"{SUPPLIES}/battery/batt_slate_mode": "1",
    "/sys/devices/platform/google,charger/charge_stop_level": "5",
    f"{SUPPLIES}/battery/charging_enabled": "0",
}
"""What cuts a phone's input, the surest first."""
BELIEVABLE_MW = (20.0, 40_000.0)
STRAY_MICROAMPS = 20_000
FEWEST_SAMPLES = 3


def rails(probe: Texts) -> dict[str, tuple[int, int]]:
    """Each rail's milliseconds and microjoules so far."""
    text = "\n".join(text for node, text in probe.items() if node.endswith("/energy_value"))
    rows = re.findall(r"^CH\d+\(T=(\d+)\)\[(.+)\], (\d+)$", text, re.MULTILINE)
    return {name: (int(ms), int(microjoules)) for ms, name, microjoules in rows}


def find_rails(link: Link) -> list[str]:
    """A meter whose snapshot fails reads as empty, and its rails must not be overlooked."""
    for _ in range(RAIL_TRIES):
        probe = link.ask(RAILS_PROBE)
        if all(text.strip() for text in probe.values()):
            return list(rails(probe))
    raise BenchFault("an ODPM meter keeps giving an empty reading; reboot the phone", blameless=True)


def rail_milliwatts(before: Texts, after: Texts, names: Sequence[str]) -> float:
    start, end = rails(before), rails(after)
    total = 0.0
    for name in names:
        if name not in start or name not in end:
            raise BenchFault(f"the energy reading of rail {name} was empty", blameless=True)
        ms, microjoules = (last - first for first, last in zip(start[name], end[name], strict=True))
        if ms <= 0 or microjoules < 0:
            raise BenchFault(f"the meter of rail {name} did not advance; lengthen the workload", blameless=True)
        total += microjoules / ms
    if not total:
        raise BenchFault("the rails counted no energy at all", blameless=True)
    return total


class Gauge:
    def __init__(self, battery: Battery) -> None:
        self.battery = battery
        self._nodes = [f"{battery.folder}/{name}" for name in (battery.current, "voltage_now")]
        self._status = f"{battery.folder}/status"
        inputs = (f"{SUPPLIES}/{name}/{node}" for name in _CHARGERS for node in ("online", *_INPUT_CURRENTS))
        self.probe = call("show", self._status, *inputs)
        current, voltage = (call("get", node) for node in self._nodes)
        sample = f'{current}; current=$value; {voltage}; say "$current $value"'
        self.sampler = lines(IMPORT_LIBRARY, f"while sleep {battery.interval:f}; do {sample}; done")

    def discover(self, link: Link, found: Found) -> None:
        switch = self.battery.switch
        switches = {switch.file: str(switch.off)} if switch else SWITCHES
        texts = link.read([*self._nodes, *switches])
        for node in [*self._nodes, *(switches if switch else [])]:
            if node not in texts:
                raise InputError(f"battery: {link.missing(node)}")
        if chosen := next((node for node in switches if node in texts), None):
            found.stock[chosen], found.unplugged = texts[chosen].strip(), {chosen: switches[chosen]}

    def usable(self, link: Link) -> bool:
        """Whether it is there, and the phone runs from its battery or can be made to."""
        texts = link.ask(self.probe, call("show", *self._nodes, *SWITCHES))
        on_battery = not texts.keys().isdisjoint(SWITCHES) or not self._outside_power(texts)
        return texts.keys() >= set(self._nodes) and on_battery

    def milliwatts(self, before: Texts, after: Texts) -> float:
        for probe in (before, after):
            if evidence := self._outside_power(probe):
                raise BenchFault(
                    f"the battery is not the phone's only supply ({evidence}); name a battery.switch that "
                    "suspends the input, or unplug the phone and use adb over Wi-Fi",
                    blameless=True,
                )
        rows = re.findall(r"^(-?\d+) (\d+)\n", after.get("gauge output", ""), re.MULTILINE)
        if len(rows) < FEWEST_SAMPLES:
            raise BenchFault(f"the fuel gauge gave {len(rows)} samples; lengthen the workload", blameless=True)
        amps_per_unit = 1e-3 if self.battery.unit == "mA" else 1e-6
        samples = [int(current) * amps_per_unit * int(microvolts) / 1000 for current, microvolts in rows]
        return self._believable(samples)

    def _believable(self, samples: list[float]) -> float:
        signs = {"negative" if sample < 0 else "positive" for sample in samples if sample}
        if len(signs | {self.battery.discharge} - {None}) > 1:
            raise BenchFault(
                "current flowed into the battery during the run; check battery.discharge and battery.switch",
                blameless=True,
            )
        milliwatts, (low, high) = abs(statistics.fmean(samples)), BELIEVABLE_MW
        if not low <= milliwatts <= high:
            raise BenchFault(
                f"the fuel gauge gives {milliwatts:.4g} mW, which no phone draws: either it does not count in "
                f"{self.battery.unit} (set battery.unit), or the phone runs from USB (set battery.switch)",
                blameless=True,
            )
        return milliwatts

    def _outside_power(self, probe: Texts) -> str | None:
        status = probe.get(self._status, "Discharging").strip()
        if status in ("Charging", "Full"):
            return f"its status is {status}"
        for folder in (f"{SUPPLIES}/{name}" for name in _CHARGERS):
            if probe.get(f"{folder}/online", "0").strip() != "0":
                drawn = next((probe[n] for name in _INPUT_CURRENTS if (n := f"{folder}/{name}") in probe), "")
                if not re.fullmatch(r"-?\d+\s*", drawn):
                    if status != "Discharging":
                        return f"{folder} is online and the battery's status is {status}"
                elif abs(int(drawn)) > STRAY_MICROAMPS:
                    return f"{folder} supplies {abs(int(drawn)) / 1000:g} mA"
        return None
