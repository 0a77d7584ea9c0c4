"""Holding a run back until the phone is cool and charged."""

import logging
from collections.abc import Mapping

from labagent.clock import Clock
from labagent.driver import Pause
from labagent.errors import BenchFault, InputError, suggest
from labagent_adb import throttling
from labagent_adb.config import AdbConfig, Sensor
from labagent_adb.link import Link
from labagent_adb.shell import Texts, call, lines
from labagent_adb.spelling import number

log = logging.getLogger(__name__)
POLL_SECONDS = 5.0
BELIEVABLE_CELSIUS = (-50.0, 150.0)


class Gates:
    def __init__(self, config: AdbConfig, clock: Clock) -> None:
        self.config, self.clock = config, clock
        self._capacity, self._battery_heat = (f"{config.battery.folder}/{name}" for name in ("capacity", "temp"))
        zone = config.temperature.zone
        self.probe = lines(call("show", self._capacity, self._battery_heat), call("zones", zone) if zone else "")
        self.cooling = self.charging = False
        self._has_heat = self._has_charge = False
        self._paused_since: float | None = None

    def discover(self, link: Link) -> None:
        if self.config.temperature.zone:
            find_zone(link, self.config.temperature, "temperature")
        probe = link.ask(self.probe)
        self._has_heat, self._has_charge = self.celsius(probe) is not None, self._capacity in probe
        given = self.config.model_fields_set
        if not self._has_heat and ("temperature" in given or self.config.reads_from("temperature")):
            raise InputError(f"temperature: {self._battery_heat} cannot be read; name a thermal zone with zone")
        if not self._has_charge and "battery" in given:
            raise InputError(f"battery.folder: {self._capacity} cannot be read; look in /sys/class/power_supply")
        if not self._has_heat:
            log.warning("the phone has no battery temperature: name temperature.zone, or runs will not wait to cool")

    def celsius(self, probe: Texts) -> float | None:
        """The hottest of the chosen zones, or else the battery."""
        if self.config.temperature.zone:
            return max(_zones(probe, self.config.temperature).values(), default=None)
        tenths = number("", probe.get(self._battery_heat, "").strip())
        return None if tenths is None else tenths / 10

    def check(self, link: Link, ceilings: Mapping[str, int]) -> Pause | None:
        probe = link.ask(self.probe, throttling.PROBE)
        throttled = None if self.config.allow_throttling else throttling.evidence(probe, probe, ceilings)
        reasons = [self._too_hot(probe), self._too_flat(probe), throttled and f"throttled: {throttled}"]
        if not (why := "; ".join(filter(None, reasons))):
            self._paused_since = None
            return None
        self._paused_since = self._paused_since or self.clock.now()
        if self.clock.now() - self._paused_since > self.config.patience:
            raise BenchFault(
                f"still {why} after {self.config.patience:g} s (patience); check the cooling and the "
                "charger, or move the gate's levels",
                blameless=True,
            )
        return Pause(min(POLL_SECONDS, self.config.patience / 10), why)

    def _too_hot(self, probe: Texts) -> str | None:
        gate, celsius = self.config.temperature, self.celsius(probe)
        if celsius is None:
            return _blind("temperature") if self._has_heat else None
        self.cooling = celsius > (gate.resume_below if self.cooling else gate.pause_above)
        return f"cooling from {celsius:.1f} to {gate.resume_below:g} °C" if self.cooling else None

    def _too_flat(self, probe: Texts) -> str | None:
        gate, percent = self.config.battery, number("", probe.get(self._capacity, "").strip())
        if percent is None:
            return _blind("battery level") if self._has_charge else None
        self.charging = percent < (gate.resume_above if self.charging else gate.pause_below)
        return f"charging from {percent}% to {gate.resume_above:g}%" if self.charging else None


def find_zone(link: Link, sensor: Sensor, key: str) -> str:
    """The type of the hottest zone that matches."""
    zones = _zones(link.ask(call("zones", sensor.zone)), sensor)
    if not zones:
        types = sorted(link.scan("/sys/class/thermal/thermal_zone*/type").values())
        raise InputError(f"{key}.zone: no readable zone is of type '{sensor.zone}'; {suggest(str(sensor.zone), types)}")
    hottest = max(zones, key=zones.__getitem__)
    low, high = BELIEVABLE_CELSIUS
    unit_in_doubt = abs(zones[hottest]) < 2 and "per_degree" not in sensor.model_fields_set
    if unit_in_doubt or not low < zones[hottest] < high:
        raise InputError(
            f"{key}.zone: {hottest} reads {zones[hottest]:g} °C; set per_degree to the number of its units "
            "in a degree (1, 10 or 1000), or choose a zone that is a temperature"
        )
    return hottest.rpartition(" ")[0]


def _zones(probe: Texts, sensor: Sensor) -> dict[str, float]:
    readings = {key: number("", text.strip()) for key, text in probe.items() if key.startswith("zone ")}
    return {key.removeprefix("zone "): raw / sensor.per_degree for key, raw in readings.items() if raw is not None}


def _blind(quantity: str) -> str:
    return f"waiting for a reading of the {quantity}"
