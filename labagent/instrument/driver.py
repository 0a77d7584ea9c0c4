"""The phases of a device that takes text commands. A subclass supplies the link."""

import copy
import itertools
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeVar

from labagent.driver import Context, Driver, Identity, Snapshot, own
from labagent.errors import BenchFault, InputError, Unsafe
from labagent.instrument.checks import check_names, check_panel
from labagent.instrument.control import Control
from labagent.instrument.footprint import Footprint
from labagent.instrument.guards import Guards
from labagent.instrument.link import Link
from labagent.instrument.meters import Meters
from labagent.instrument.panel import Panel
from labagent.instrument.profile import with_profile
from labagent.instrument.rehearsal import Rehearsal
from labagent.instrument.session import Session, carry_on, insist
from labagent.instrument.tables import DeviceTable, Step
from labagent.knob import Knob
from labagent.run import Metrics, Run
from labagent.schema import Table, parse
from labagent.space import Setting

TableT = TypeVar("TableT", bound=DeviceTable)


class Instrument(Driver[TableT]):
    Model: type[TableT]
    """The device's table with its profile merged in. `Config` only has its keys."""
    profiles: ClassVar[Path]
    _watch: Literal["off", "powering up", "on"]
    _values: Setting
    """What the steps of a run may name: its own values in force, and the conditions."""

    def __init__(self, config: Table, context: Context) -> None:
        self._table = with_profile(config.model_dump(exclude_unset=True), context.problem.base, self.profiles)
        super().__init__(parse(self.Model, self._table), context)
        problem = context.problem
        self._knobs: dict[str, Knob] = {**problem.knobs, **problem.conditions}
        check_names(self.config, self._knobs, problem.metrics)
        self._part: str | None = None
        self._has_prepared = False
        self.tripped = False
        """Whether it is being put back because a guard has tripped, so that every output ends off."""
        self.needs_power = bool(self.config.needs_power)
        self.link = self.new_link()
        self._wire(Session(self.link, self.config, self._pause))
        check_panel(self._panel, problem.conditions)

    def new_link(self) -> Link:
        raise NotImplementedError

    def inlined(self) -> dict[str, Any]:
        return self._table | {"profile": None}

    def sets(self) -> Collection[str]:
        return [name for name in self.config.set if name in self._knobs]

    def reads(self) -> Collection[str]:
        return list(self.config.read)

    def describe(self, run: Run) -> list[str]:
        rehearsal, understudy = Rehearsal(self.link, self.config), copy.copy(self)
        understudy.context = replace(self.context, live=set())
        understudy._wire(rehearsal)
        if self.config.part:
            rehearsal.fetch(self.config.part, "", {})
        found = understudy.snapshot()
        phases: dict[str, list[Callable[[], object]]] = {
            "prepare": [partial(understudy.prepare, found)],
            "each run": [
                partial(understudy.apply, own(run.knobs | run.conditions, self)),
                understudy.start,
                partial(understudy.work, run),
                understudy.stop,
                understudy.read,
            ],
            "after a fault, before prepare": [understudy.recover],
            "restore": [partial(understudy.restore, found)],
            "safe": [partial(understudy.safe, found, False)],
        }
        rehearsal.lines.insert(0, "# look (from here on, outputs are taken to be off and the values found are made up)")
        for title, actions in phases.items():
            rehearsal.lines.append(f"# {title}")
            for action in actions:
                action()
        return rehearsal.lines

    def open(self) -> Identity:
        identity = self.link.open()
        part = str(self.session.fetch(self.config.part, "", {})) if self.config.part else None
        if self._part not in (None, part):
            raise BenchFault(f"it holds the part {part}, and no longer {self._part}", blameless=True)
        self._part, identity = part, replace(identity, part=part)
        self._footprint = Footprint(identity, filter(self.is_in_the_part, self._panel.controls), self.session)
        return identity

    def snapshot(self) -> Snapshot:
        snapshot = self._panel.snapshot()
        self.session.vouch()
        return snapshot

    def stock(self, snapshot: Snapshot) -> Setting:
        stock, problem = self._panel.stock(snapshot), self.context.problem
        unknown = (problem.knobs.keys() & self.sets()) - stock.keys() - problem.declared_stock.keys()
        if unknown and problem.goal.needs_stock:
            raise InputError(
                f"the goal compares with stock, but {min(unknown)} cannot be read or was found off; "
                "give the knob a stock"
            )
        return stock

    def prepare(self, snapshot: Snapshot) -> None:
        self._watch, self.link.urgent, self.tripped = "powering up", False, False
        self._panel.prepare(snapshot, self.context.problem.cases[0].conditions)
        self._guards.check(all_due=True, powering_up=True)
        self._watch, self._has_prepared = "on", True
        self._footprint.leave(self._footprint.read())

    def recover(self) -> None:
        self.session.run(self.config.recover, {})

    def apply(self, values: Setting) -> Setting:
        self._footprint.leave(self._panel.in_force(), values)
        self._values = self._values | self._panel.apply(values)
        self._guards.check(all_due=True)
        return {name: self._values[name] for name in self.sets()}

    def start(self) -> None:
        self.session.run(self.config.start, self._values)
        self._meters.start(self._values)

    def work(self, run: Run) -> None:
        self._values = run.conditions | self._panel.in_force()
        self.session.run(self.config.work, self._values, blame_setting=True)

    def stop(self) -> None:
        self._meters.stop()
        self.session.run(self.config.stop, self._values)

    def read(self) -> Metrics:
        self._guards.check(all_due=True)
        metrics = self._meters.read(self._values)
        self._panel.recheck()
        self.session.vouch()
        return metrics

    def tick(self) -> None:
        """A fault spoils the run but is not raised, which would end the watch: the next tick reconnects."""
        watch, self._watch = self._watch, "off"  # a guard's own steps may wait, and a wait ticks
        try:
            if watch != "off":
                self._guards.check(powering_up=watch == "powering up")
                self._meters.sample()
        except BenchFault as error:
            self._meters.spoil(error)
        finally:
            self._watch = watch

    def restore(self, snapshot: Snapshot) -> None:
        self._watch = "off"
        carry_on([partial(self._restore_panel, snapshot), partial(self._tell_live, snapshot)])

    def safe(self, snapshot: Snapshot, emergency: bool) -> str | None:
        self._watch = "off"
        self.link.urgent = True
        self.link.prepared()  # a reset no longer matters
        self.tripped |= emergency or isinstance(self.context.clock.alarm, Unsafe)
        steps = [step for step in self.config.safe if not (self.tripped and self.switches_on(step))]
        cuts = self.cuts(snapshot, emergency)
        if emergency:
            carry_on([*self._panel.cut(), *cuts, *self._each(itertools.takewhile(_is_quick, steps))])
            return None
        carry_on([*self._panel.power_down(snapshot, everything=self.tripped), *self._each(steps), *cuts])
        self._panel.restore_dormant(snapshot)
        self._tell_live(snapshot)
        self.session.vouch()
        return self._farewell(snapshot)

    def close(self) -> None:
        self._watch = "off"
        self.link.close()

    def cuts(self, snapshot: Snapshot, emergency: bool) -> list[Callable[[], None]]:
        """What switches off, and verifies, the outputs that only the device's steps know of."""
        return []

    def is_in_the_part(self, control: Control) -> bool:
        """Whether it goes with the part when that is swapped, as an instrument's own levels do not."""
        return control.table.address is not None and control.table.fixed is None

    def switches_on(self, step: Step) -> bool:
        return any(step in output.switch.on for output in self._panel.outputs.values() if step.wait is None)

    def staying_on(self, snapshot: Snapshot) -> set[str]:
        """The levels that `safe` leaves on."""
        return self._panel.staying_on(snapshot)

    def _restore_panel(self, found: Snapshot) -> None:
        try:
            if not self._has_prepared:
                self._footprint.refuse_another_part(found)
        except BenchFault:
            rest = {name: value for name, value in found["values"].items() if name not in self._footprint.controls}
            self._panel.restore(found | {"values": rest})
            raise
        self._panel.restore(found)
        self._footprint.clear()

    def _each(self, steps: Iterable[Step]) -> list[Callable[[], None]]:
        """A command gets a second try; a wait that was in vain does not."""
        runs = ((step, partial(self.session.run, [step], {})) for step in steps)
        return [partial(insist, run) if _is_quick(step) else run for step, run in runs]

    def _tell_live(self, snapshot: Snapshot) -> None:
        self.context.live.difference_update(f"{self.context.name}.{name}" for name in self.config.set)
        self.context.live.update(f"{self.context.name}.{name}" for name in self.staying_on(snapshot))

    def _farewell(self, snapshot: Snapshot) -> str | None:
        lines = [line for output in self._panel.outputs.values() if (line := output.switch.when_off)]
        if lines and self.context.live:
            lines = [f"{', '.join(sorted(self.context.live))} may still be on: switch off before touching the part"]
        blind = [name for name in self.sets() if name in self.context.problem.knobs and name not in snapshot["values"]]
        lines += [f"{name} cannot be read and has no stock, so it keeps its last value" for name in blind]
        return "; ".join(lines) or None

    def _wire(self, session: Session) -> None:
        self.session = session
        self._panel = Panel(self.config, self._knobs, session)
        self._meters = Meters(self.config, self.context.problem.metrics, session)
        self._guards = Guards(self.config, self.context.problem.patience, session)
        self._footprint = Footprint(Identity(None), (), session)
        self._watch = "off"
        self._values = self.context.problem.cases[0].conditions

    def _pause(self, seconds: float) -> None:
        self.wait(seconds)
        if not self.context.clock.winding_down:
            self.tick()  # `wait` does not, in a pause as short as a ramp's


def _is_quick(step: Step) -> bool:
    return step.wait is None and step.until is None and step.reset is None
