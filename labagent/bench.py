"""The devices that together take one run. A bench knows no optimizer."""

import contextlib
import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar

from labagent import ledger
from labagent.devices import bench_tables, build_drivers
from labagent.driver import Context, Device, own
from labagent.errors import BadSetting, BenchFault, InputError, Interrupted, LabagentError, Unsafe
from labagent.journal import Event
from labagent.problem import Problem
from labagent.restore import Handover, put_back
from labagent.run import Metrics, Run
from labagent.schema import within
from labagent.slot import Slot
from labagent.space import Setting
from labagent.ticker import Ticker

LONGEST_PAUSE = 6 * 3600.0
log = logging.getLogger(__name__)
T = TypeVar("T")


@dataclass(frozen=True)
class Findings:
    """A bench as it was found."""

    devices: dict[str, Device]
    stock: Setting | None
    part: str | None
    simulated: bool


@dataclass(frozen=True)
class Job:
    run: Run
    back_off: float | None = None
    """After a fault: wait so long, then reconnect every device."""
    seconds_left: float = math.inf
    """Of the budget; no pause outlasts it."""


@dataclass
class Outcome:
    status: Literal["ok", "failed", "fault"] = "ok"
    metrics: Metrics = field(default_factory=dict)
    applied: Setting = field(default_factory=dict)
    why: str = ""
    suspect: bool = False
    """Whether the setting may have caused the fault."""
    seconds: float = 0.0
    """On the bench's clock, of which `skipped` were simulated."""
    skipped: float = 0.0
    pauses: list[Event] = field(default_factory=list)


class Bench:
    """Building it validates its devices' tables and touches nothing. Use it from one thread, but for `interrupt`."""

    def __init__(self, problem: Problem, name: str, part: str | None = None, folder: Path | None = None) -> None:
        self.name = name
        self._context = Context("", problem, bench=name, part=part, folder=folder)
        self._clock = self._context.clock
        with within(problem.source):
            tables = bench_tables(problem)[name]
            drivers = build_drivers(tables, self._context)
        self._slots = [Slot(driver, tables[driver.context.name]) for driver in drivers]
        self._clock.simulated = all(driver.simulated for driver in drivers)
        self._ticker = Ticker(self._slots, self._clock)
        self._stock: Setting = {}

    def open(self) -> Findings:
        """Writes only to finish a restore that a crash left undone, or to power a device that needs it."""
        starts = [0, *(index for index, slot in enumerate(self._slots) if index and slot.driver.needs_power)]
        for start, end in zip(starts, [*starts[1:], None], strict=True):
            self._prepare(self._slots[:start])
            stage = self._slots[start:end]
            for slot in stage:
                slot.open()
                slot.lock()
            self._finish_old_restores(stage)
            for slot in stage:
                slot.snapshot = self._call(slot, slot.driver.snapshot)
        found = [self._call(slot, slot.driver.stock, slot.snapshot) for slot in self._slots]
        known = {name: value for values in found for name, value in (values or {}).items()}
        known = {name: value for name, value in known.items() if name in self._context.problem.knobs}
        self._stock = self._context.problem.declared_stock | known
        devices = {slot.name: slot.describe() for slot in self._slots}
        parts = (self._context.part, *(device.identity.part for device in devices.values()))
        return Findings(
            devices, None if None in found else known, next(filter(None, parts), None), self._clock.simulated
        )

    def measure(self, job: Job) -> Outcome:
        """One attempt. Raises only what ends the campaign."""
        outcome, began, skipped = Outcome(), self._clock.now(), self._clock.skipped
        try:
            if job.back_off is not None:
                self._clock.sleep(job.back_off)
                self._reconnect()
            self._prepare(self._slots)
            self._wait_until_ready(job, outcome)
            with contextlib.suppress(BadSetting):  # that was the setting before
                self._ticker.raise_trouble()
            outcome.suspect = True
            self._take(job.run, outcome)
        except BadSetting as error:
            outcome.status, outcome.why = "failed" if outcome.suspect else "fault", str(error)
        except BenchFault as error:
            outcome.status, outcome.why = "fault", str(error)
            outcome.suspect &= not error.blameless
        except Unsafe as error:
            self._clock.raise_alarm(error)
            raise
        outcome.seconds, outcome.skipped = self._clock.now() - began, self._clock.skipped - skipped
        return outcome

    def describe(self, run: Run) -> dict[str, list[str]]:
        return {slot.name: slot.call(slot.driver.describe, run) for slot in self._slots}

    def interrupt(self) -> None:
        """From any thread: end the run in progress."""
        self._clock.raise_alarm(Interrupted("interrupted"))

    def close(self) -> Handover:
        """Put every device back. It raises nothing, and nothing interrupts it."""
        self._ticker.stop()
        self._clock.winding_down = True
        try:
            return put_back(self._slots, emergency=isinstance(self._clock.alarm, Unsafe))
        finally:
            for slot in reversed(self._slots):
                slot.close()
                slot.unlock()

    def _call(self, slot: Slot, phase: Callable[..., T], *arguments: Any) -> T:
        """No phase begins after an alarm: it might switch an output back on."""
        with slot.busy:
            self._clock.sleep(0)
            try:
                return slot.call(phase, *arguments)
            except Unsafe as error:
                self._clock.raise_alarm(error)
                raise

    def _finish_old_restores(self, stage: list[Slot]) -> None:
        """So that tuned values are never taken for stock."""
        left = {slot: entry for slot in stage if slot.identity and (entry := ledger.find(slot.identity))}
        if not left:
            return
        log.warning("putting back %s, which an earlier campaign left changed", ", ".join(slot.name for slot in left))
        old = [Slot.left_by(entry, self._context, slot.address) for slot, entry in left.items()]
        for slot in left:
            slot.close()
        self._clock.winding_down = True
        try:
            problems = put_back(old).problems
        finally:
            self._clock.winding_down = False
            for slot in old:
                slot.close()
        if problems:
            raise BenchFault("an earlier campaign's changes could not be undone: " + "; ".join(problems))
        for slot in left:
            slot.open()

    def _prepare(self, slots: list[Slot]) -> None:
        self._clock.sleep(0)
        for position, slot in enumerate(slots):
            slot.claim(position)
        for slot in slots:
            if not slot.prepared:
                self._call(slot, slot.driver.prepare, slot.snapshot)
                slot.prepared = True
                self._ticker.start(slot)

    def _reconnect(self) -> None:
        """Device by device, so that one which stays away leaves the others' guards and watchdogs running."""
        for position, slot in enumerate(self._slots):
            self._clock.sleep(0)
            slot.close()
            slot.open()
            self._call(slot, slot.driver.recover)
            self._prepare(self._slots[: position + 1])
        self._ticker.forget_trouble()

    def _wait_until_ready(self, job: Job, outcome: Outcome) -> None:
        began, why = self._clock.now(), ""
        try:
            while pause := next(filter(None, (self._call(slot, slot.driver.ready) for slot in self._slots)), None):
                if not why:
                    log.info("bench %s pauses: %s", self.name, why := pause.why)
                waited = self._clock.now() - began
                if waited > LONGEST_PAUSE:
                    raise LabagentError(
                        f"bench {self.name} was not ready within {LONGEST_PAUSE / 3600:g} h: {pause.why}"
                    )
                if waited >= job.seconds_left:
                    raise BenchFault(f"the time ran out during a pause: {pause.why}")
                self._clock.sleep(max(min(pause.seconds, job.seconds_left - waited), 0.01))
        finally:
            if why:
                outcome.pauses.append(Event(began, "pause", self.name, job.run.number, why, self._clock.now() - began))

    def _take(self, run: Run, outcome: Outcome) -> None:
        values = (self._stock if run.is_stock else run.knobs) | run.conditions
        for slot in self._slots:
            outcome.applied |= self._call(slot, slot.driver.apply, own(values, slot.driver))
        with contextlib.ExitStack() as started:
            for slot in self._slots:
                self._clock.sleep(0)
                started.callback(slot.call, slot.driver.stop)
                self._call(slot, slot.driver.start)
            for slot in self._slots:
                self._call(slot, slot.driver.work, run)
        for slot in self._slots:
            metrics = self._call(slot, slot.driver.read)
            for name in metrics.keys() & outcome.metrics.keys() & self._context.problem.goal_metrics:
                raise InputError(f"devices.{slot.name}: another device reads '{name}' too; rename one")
            outcome.metrics |= metrics
        self._ticker.raise_trouble()
        if isinstance(self._clock.alarm, Unsafe):
            raise self._clock.alarm
