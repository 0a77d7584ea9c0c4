"""A board on a serial console."""

import itertools
from dataclasses import replace
from pathlib import Path

from labagent.driver import Context, Identity
from labagent.instrument.driver import Instrument
from labagent.instrument.profile import keys_of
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

    def open(self) -> Identity:
        """Without a part to read, the port is all that names the board."""
        identity = super().open()
        return replace(identity, id=f"part {identity.part}") if identity.part else identity

    def new_link(self) -> Console:
        return Console(self.config, self.context)
