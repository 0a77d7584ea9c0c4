"""One device's place on a bench: its driver, its lock and its ledger entry."""

import contextlib
import logging
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

from labagent import ledger
from labagent.devices import bindings, build_driver
from labagent.driver import Context, Device, Driver, Identity, Snapshot
from labagent.errors import BenchFault, LabagentError
from labagent.lock import Lock
from labagent.problem import Problem
from labagent.secrecy import hider, public_table, secrets_of

log = logging.getLogger(__name__)
T = TypeVar("T")


class Slot:
    def __init__(self, driver: Driver[Any], table: dict[str, Any]) -> None:
        self.driver, self.table, self.name = driver, table, driver.context.name
        self.identity: Identity | None = None
        self.snapshot: Snapshot = {}
        self.is_open = self.prepared = False
        self.claimed = False
        """Whether it may have been changed, and so must be put back."""
        self.entry: ledger.Entry | None = None
        self.busy = threading.RLock()
        self._lock: Lock | None = None
        self._hide = hider(secrets_of(table))

    @classmethod
    def left_by(
        cls, entry: ledger.Entry, around: Context | None = None, address: Mapping[str, Any] | None = None
    ) -> Self:
        """The device as an earlier campaign drove it, to be put back."""
        problem = Problem(entry.problem, Path(entry.base), entry.file)
        folder = Path(entry.folder) if entry.folder else None
        context = replace(
            around or Context("", problem),
            name=entry.name,
            problem=problem,
            bench=entry.bench,
            part=entry.part,
            folder=folder,
        )
        table = entry.table | dict(address or {})
        slot = cls(build_driver(table, context), table)
        slot.driver.bind(entry.names)
        slot.identity, slot.snapshot, slot.entry, slot.claimed = entry.identity, entry.snapshot, entry, True
        return slot

    @property
    def address(self) -> dict[str, Any]:
        return {key: value for key, value in self.table.items() if key in self.driver.address_keys}

    def call(self, phase: Callable[..., T], *arguments: Any) -> T:
        """Errors come out naming the device. Whatever else a driver raises ends the campaign, with its trace logged."""
        with self.busy:
            try:
                return phase(*arguments)
            except LabagentError as error:
                if error is not self.driver.context.clock.alarm:
                    error.args = (self._named(str(error)),)
                raise
            except OSError as error:
                raise BenchFault(self._named(str(error))) from error
            except Exception as error:
                log.debug("the driver of %s broke", self.name, exc_info=True)
                raise LabagentError(self._named(f"its driver broke in {phase.__name__}: {error!r}")) from error

    def _named(self, message: str) -> str:
        return f"{self.name}: {self._hide(message.removeprefix(f'{self.name}: '))}"

    def open(self) -> Identity:
        """Every later call must find the same device."""
        found = self.call(self.driver.open)
        if self.identity and (found.id, found.build) != (self.identity.id, self.identity.build):
            self.close()
            raise BenchFault(
                f"{self.name}: {found.id} {found.build} answers in place of {self.identity.id} {self.identity.build}"
            )
        self.identity, self.is_open = found, True
        return found

    def close(self) -> None:
        with self.busy, contextlib.suppress(LabagentError):
            self.is_open = self.prepared = False
            self.call(self.driver.close)

    def lock(self) -> None:
        assert self.identity
        context = self.driver.context
        self._lock = ledger.lock_device(
            self.identity, self.name, f"for bench {context.bench} of {context.problem.source or 'a campaign'}"
        )

    def unlock(self) -> None:
        if self._lock:
            self._lock.release()

    def claim(self, position: int) -> None:
        """Put its original values on disk, before anything is written to it."""
        if self.claimed:
            return
        if self.identity and self.identity.id is not None:
            context, problem = self.driver.context, self.driver.context.problem
            entry = ledger.Entry(
                identity=self.identity,
                snapshot=self.snapshot,
                name=self.name,
                bench=context.bench,
                position=position,
                table=self.table | self.driver.inlined(),
                names=self.driver.names,
                problem=public_table(problem.table),
                base=str(problem.base),
                file=Path(problem.source).name,
                folder=str(context.folder.resolve()) if context.folder else None,
                part=context.part,
            )
            entry.write()
            self.entry = entry
        self.claimed = True

    def describe(self) -> Device:
        assert self.identity
        return Device(self.table["driver"], self.identity, bindings(self.table), self.snapshot)
