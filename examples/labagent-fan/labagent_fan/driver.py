"""The `fan` driver."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from labagent import BadSetting, BenchFault, Driver, Identity, Run, Table
from labagent.driver import Snapshot
from labagent.run import Metrics
from labagent.schema import Seconds
from labagent.space import Setting
from labagent_fan.controller import FACTORY, Controller

STALL_DUTY = 15


class FanTable(Table):
    port: Path
    settle: Seconds = 0.0


class Fan(Driver[FanTable]):
    Config = FanTable
    address_keys = ("port",)

    def sets(self) -> Collection[str]:
        return FACTORY.keys() & self.context.problem.knobs.keys()

    def reads(self) -> Collection[str]:
        return ("loudness", "temperature")

    def open(self) -> Identity:
        self._controller = Controller((self.context.problem.base / self.config.port).resolve())
        return Identity(f"fan:{self._controller.path}")

    def snapshot(self) -> Snapshot:
        return self._controller.registers()

    def stock(self, snapshot: Snapshot) -> Setting:
        return {name: snapshot[name] for name in self.names}

    def prepare(self, snapshot: Snapshot) -> None:
        self._found = snapshot

    def apply(self, values: dict[str, Any]) -> Setting:
        self._controller.write(self._found | values)
        return {name: self._controller.registers()[name] for name in values}

    def work(self, run: Run) -> None:
        if self._controller.registers()["duty"] < STALL_DUTY:
            raise BadSetting("the fan stalls")
        self.wait(self.config.settle)

    def read(self) -> Metrics:
        return self._controller.sense()

    def restore(self, snapshot: Snapshot) -> None:
        self._controller.write(snapshot)
        if (now := self._controller.registers()) != snapshot:
            raise BenchFault(f"its registers read {now}, not {snapshot}")
