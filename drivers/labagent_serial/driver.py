"""A board on a serial console."""

import itertools
from dataclasses import replace
from pathlib import Path

from labagent.driver import Context, Identity
from labagent.instrument.control import Control
from labagent.instrument.driver import Instrument
from labagent.instrument.profile import keys_of
from labagent.run import Run
from labagent.schema import Table
from labagent_serial.config import SerialTable
from labagent_serial.console import Console


class SerialDriver(Instrument[SerialTable]):
    Model = SerialTable
    Config = keys_of(SerialTable)
    address_keys = ("port", "baud", "timeout", "boot_timeout", "delay", "pace")
    profiles = Path(__file__).with_name("profiles")

    def __init__(self, config: Table, context: Context) -> None:
        super().__init__(config, context)
        if self.config.needs_power is None:  # any instrument that comes before it may be its supply
            devices = context.problem.devices
            before = itertools.takewhile(lambda name: name != context.name, devices)
            self.needs_power = any(devices[name].get("driver") == "visa" for name in before)

    def describe(self, run: Run) -> list[str]:
        named = f", and then {self.config.identify}" if self.config.identify else ""
        return [f"# {self.config.wake!r} is typed until the prompt comes{named}", *super().describe(run)]

    def open(self) -> Identity:
        """Without a part to read, the port is all that names the board."""
        identity = super().open()
        return replace(identity, id=f"part {identity.part}") if identity.part else identity

    def is_in_the_part(self, control: Control) -> bool:
        """All but a ramped level, which a crash may leave anywhere on its way."""
        return not control.ramp and control.table.fixed is None

    def new_link(self) -> Console:
        return Console(self.config, self.context)
