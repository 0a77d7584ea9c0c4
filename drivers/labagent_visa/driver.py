"""An instrument on a VISA resource."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from labagent.devices import bench_tables
from labagent.driver import Snapshot
from labagent.errors import InputError
from labagent.instrument.driver import Instrument
from labagent.instrument.link import Refused
from labagent.instrument.profile import keys_of
from labagent.instrument.session import insist
from labagent.instrument.tables import Step
from labagent.run import Metrics, Run
from labagent_visa.config import VisaTable
from labagent_visa.link import ERROR_QUERY, VisaLink
from labagent_visa.switches import StepSwitch, behind, switched

NO_SIGNAL = 1e-3
log = logging.getLogger(__name__)


class VisaDriver(Instrument[VisaTable]):
    Model = VisaTable
    Config = keys_of(VisaTable)
    address_keys = ("resource", "library", "baud", "timeout", "delay")
    profiles = Path(__file__).with_name("profiles")
    _found_off: dict[str, StepSwitch]

    def new_link(self) -> VisaLink:
        devices = bench_tables(self.context.problem).get(self.context.bench, {})
        for name, table in devices.items():
            if name != self.context.name and table.get("resource") == self.config.resource:
                raise InputError(f"resource: {name} has it too; put all of one instrument in one table")
        return VisaLink(self.config, self.context)

    def describe(self, run: Run) -> list[str]:
        errors = ERROR_QUERY if self.config.errors is None else self.config.errors
        checks = f", and {errors} follows each command that sets something" if errors else ""
        return [f"# {self.config.identify} opens the link and ends each run{checks}", *super().describe(run)]

    def snapshot(self) -> Snapshot:
        states = {switch.name: switch.state(self.session) for switch in self._switches}
        dark = any(not states[switch.name] for switch in self._turned_on)
        return super().snapshot() | {"switches": states, "dark": dark}

    def prepare(self, snapshot: Snapshot) -> None:
        super().prepare(snapshot)
        self._found_off = {
            name: switch
            for name, switches in self._by_hand.items()
            for switch in switches
            if snapshot["switches"].get(switch.name) is False and switch not in self._turned_on
        }

    def read(self) -> Metrics:
        """`safe` leaves an output off, so the next campaign would measure a part that has no power."""
        metrics = super().read()
        while self._found_off:
            name, switch = self._found_off.popitem()
            if switch.state(self.session, assumed="1") is False:
                why = f"the output of {name} is off; switch it on, or add prepare = [{switch.on!r}]"
                if any(abs(reading) < NO_SIGNAL for reading in metrics.values()):
                    raise InputError(why)
                log.warning("%s: %s", self.context.name, why)
        return metrics

    def cuts(self, snapshot: Snapshot, emergency: bool) -> list[Callable[[], None]]:
        actions: list[Callable[[], None]] = []
        for switch in reversed(self._switches):
            if self._ends_off(switch, snapshot):
                already_sent = not self.tripped and switch in self._in_safe
                actions.append(partial(self._switch_off, switch, snapshot, already_sent))
        for name, switches in reversed(self._by_hand.items()) if self.tripped else ():
            guessed = (switch for switch in switches if switch not in self._switches)
            actions += [partial(insist, partial(self._cut_guessed, name, switch, emergency)) for switch in guessed]
        return actions

    def switches_on(self, step: Step) -> bool:
        return super().switches_on(step) or any(switched([step]).values())

    def staying_on(self, snapshot: Snapshot) -> set[str]:
        """A voltage that is set by hand counts unless the steps switch something, and leave it all off."""
        if self._switches and all(self._ends_off(switch, snapshot) for switch in self._switches):
            return super().staying_on(snapshot)
        return super().staying_on(snapshot) | self._by_hand.keys()

    @cached_property
    def _by_hand(self) -> dict[str, list[StepSwitch]]:
        """The voltages that have no `output`."""
        plain = {name: behind(binding.write) for name, binding in self.config.set.items() if not binding.output}
        return {name: switches for name, switches in plain.items() if switches}

    @cached_property
    def _turned_on(self) -> list[StepSwitch]:
        lists = (self.config.prepare, self.config.recover, self.config.start, self.config.work)
        return [switch for steps in lists for switch, on in switched(steps).items() if on]

    @cached_property
    def _in_safe(self) -> dict[StepSwitch, bool]:
        return switched(self.config.safe)

    @cached_property
    def _switches(self) -> list[StepSwitch]:
        return list(dict.fromkeys([*self._turned_on, *self._in_safe]))

    def _ends_off(self, switch: StepSwitch, snapshot: Snapshot) -> bool:
        return self.tripped or not self._in_safe.get(switch, snapshot["switches"][switch.name])

    def _cut_guessed(self, name: str, switch: StepSwitch, emergency: bool) -> None:
        """The file does not name this switch, so the instrument may not have it."""
        with suppress(InputError, Refused):
            switch.cut(self.session)
        if emergency:
            return
        if switch.state(self.session) is None:
            log.warning("%s: %s may still be on: %r cannot be read back", self.context.name, name, switch.off)
        else:
            switch.verify_off(self.session)

    def _switch_off(self, switch: StepSwitch, snapshot: Snapshot, already_sent: bool) -> None:
        """An instrument that cannot tell its state has at least answered since, so it got the command."""
        if not already_sent:
            insist(partial(switch.cut, self.session))
        if snapshot["switches"][switch.name] is not None:
            insist(partial(switch.verify_off, self.session))
