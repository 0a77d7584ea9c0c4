"""An instrument on a VISA resource."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from labagent.driver import Snapshot
from labagent.errors import InputError
from labagent.instrument.driver import Instrument
from labagent.instrument.link import Refused
from labagent.instrument.profile import keys_of
from labagent.instrument.session import insist
from labagent.instrument.tables import Step
from labagent.run import Run
from labagent_visa.config import VisaTable
from labagent_visa.link import ERROR_QUERY, VisaLink
from labagent_visa.switches import StepSwitch, behind, switched

log = logging.getLogger(__name__)


class VisaDriver(Instrument[VisaTable]):
    Model = VisaTable
    Config = keys_of(VisaTable)
    address_keys = ("resource", "library", "baud", "timeout", "delay")
    profiles = Path(__file__).with_name("profiles")

    def new_link(self) -> VisaLink:
        return VisaLink(self.config, self.context)

    def describe(self, run: Run) -> list[str]:
        errors = ERROR_QUERY if self.config.errors is None else self.config.errors
        checks = f", and {errors} follows each command that sets something" if errors else ""
        return [f"# {self.config.identify} opens the link and ends each run{checks}", *super().describe(run)]

    def snapshot(self) -> Snapshot:
        states = {switch.name: switch.state(self.session) for switch in self._switches}
        dark = any(not states[switch.name] for switch in self._turned_on)
        return super().snapshot() | {"switches": states, "dark": dark}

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
