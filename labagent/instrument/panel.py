"""All that a device sets, from the state it was found in and back."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from labagent.driver import Snapshot
from labagent.errors import BadSetting, BenchFault
from labagent.instrument.control import Control, put
from labagent.instrument.output import Output
from labagent.instrument.registers import extract
from labagent.instrument.session import Session, carry_on
from labagent.instrument.tables import DeviceTable
from labagent.instrument.template import render
from labagent.knob import Knob, Value
from labagent.space import Setting


class Panel:
    """A snapshot holds "values" and "on" by name, and is "dark" if the device's own steps will switch it on."""

    def __init__(self, config: DeviceTable, knobs: Mapping[str, Knob], session: Session) -> None:
        self.config, self.session = config, session
        self.controls = [Control(name, table, knobs.get(name), session) for name, table in config.set.items()]
        self.outputs = {
            control: Output(control, switch) for control in self.controls if (switch := config.set[control.name].output)
        }
        self.limits = [limit for output in self.outputs.values() for limit in output.limits]
        self._home: dict[Control, Value] = {}

    def snapshot(self) -> Snapshot:
        with self.session.registers.at_a_glance():
            found = {control.name: self._as_found(control) for control in (*self.controls, *self.limits)}
        for value in found.values():
            render("{value}", {"value": "" if value is None else value})  # it must be possible to write it back
        return {
            "values": {name: value for name, value in found.items() if value is not None},
            "on": {control.name: output.is_on() for control, output in self.outputs.items()},
            "dark": False,
        }

    def stock(self, found: Snapshot) -> Setting:
        """A level that was programmed but not in force counts only if it is harmless and none is declared."""
        return {
            control.name: value
            for control in self.controls
            if control.is_knob and (value := found["values"].get(control.name)) is not None
            if not self._dormant(control, found) or (control.knob.stock is None and control.fits(value))
        }

    def prepare(self, found: Snapshot, first_case: Setting) -> None:
        """Knobs that have moved go home, as one of them may be why the bench is being prepared again."""
        stock = self.stock(found)
        self._home = {control: self._home_of(control, found, stock, first_case) for control in self.controls}
        plain = [control for control in self.controls if control not in self.outputs]
        for control in plain:
            if (found["dark"] and control.table.fixed is not None) or self._dormant(control, found):
                put({control: self._home[control]})
        self.session.run(self.config.prepare, {})
        self.session.link.prepared()
        for control in self.controls:
            moved, control.asked = control.is_knob and control.held is not None, None
            if output := self.outputs.get(control):
                output.switch_on()
            if output and output.switch.at_rest:
                continue  # it is slow, so it waits for a run to say where to go
            if output or moved or control.table.fixed is not None:
                self._reach({control: self._home[control]}, settle=output is not None or not moved)

    def apply(self, values: Setting) -> Setting:
        targets = {control: values.get(control.name, self._home[control]) for control in self.controls}
        for control, value in targets.items():
            if not control.fits(value) and value != self._home[control]:
                raise BadSetting(f"{control.name} = {value!r} is outside {control.bounds}; it was not sent")
        # What cannot be read back is always written: a reset may have undone it unseen.
        due = {c: value for c, value in targets.items() if c.asked != value or not c.readable}
        for group in _by_register(due):
            self._reach(group)
        return self.in_force()

    def in_force(self) -> Setting:
        return {control.name: control.held for control in self.controls if control.held is not None}

    def recheck(self) -> None:
        for control, output in self.outputs.items():
            if not output.is_on():
                raise BenchFault(f"{control.name} has gone off; was the instrument reset?")
        with self.session.registers.at_a_glance():
            for control in (*self.controls, *self.limits):
                control.recheck()

    def restore(self, found: Snapshot) -> None:
        """A dormant level may be anything, so it goes back only once its output is off."""
        live = [control for control in self.controls if not self._dormant(control, found)]
        self._put_back(live, found, ramp=True)
        self._put_back([c for c in self.outputs if c not in live and not self.outputs[c].is_on()], found, ramp=False)

    def restore_dormant(self, found: Snapshot) -> None:
        self._put_back([control for control in self.controls if self._dormant(control, found)], found, ramp=False)

    def cut(self) -> list[Callable[[], None]]:
        return [output.emergency_off for output in reversed(self.outputs.values())]

    def power_down(self, found: Snapshot, everything: bool) -> list[Callable[[], None]]:
        """What switches off, in the reverse of the order of power-up."""
        outputs = reversed(self.outputs.items())
        return [output.switch_off for control, output in outputs if everything or self._dormant(control, found)]

    def staying_on(self, found: Snapshot) -> set[str]:
        outputs = self.outputs.items()
        return {control.name for control, output in outputs if not self._dormant(control, found) and output.is_on()}

    def _as_found(self, control: Control) -> Value | None:
        if control.readable:
            return control.read()
        if control.knob.stock is not None or control.table.address is None:
            return control.knob.stock
        registers = self.session.registers
        return extract(registers[control.table.address].reset or 0, registers.bits(control.table), control.table.signed)

    def _dormant(self, control: Control, found: Snapshot) -> bool:
        """Whether the value that was found is one to keep from the part."""
        if output := self.outputs.get(control):
            return bool(output.switch.at_rest) or not found["on"][control.name]
        value = found["values"].get(control.name)
        turned_down = value == 0 and control.table.low is not None  # a supply at 0 V is as good as off
        return (found["dark"] or turned_down) and value is not None and not control.fits(value)

    def _home_of(self, control: Control, found: Snapshot, stock: Setting, first_case: Setting) -> Value:
        """Its value when no run gives one."""
        candidates = (
            control.table.fixed,
            None if self._dormant(control, found) else found["values"].get(control.name),
            self.config.set[control.name].initial,
            first_case.get(control.name),
            control.knob.stock,
            stock.get(control.name),
        )
        return next((value for value in candidates if value is not None), control.knob.value_at(0.5))

    def _put_back(self, controls: list[Control], found: Snapshot, ramp: bool) -> None:
        parts = (part for control in reversed(controls) for part in self._restorable(control))
        targets = {part: found["values"][part.name] for part in parts if part.name in found["values"]}
        carry_on(partial(put, group, ramp=ramp) for group in _by_register(targets))

    def _restorable(self, control: Control) -> list[Control]:
        if not (output := self.outputs.get(control)):
            return [control]
        return [*([] if output.switch.at_rest else [control]), *reversed(output.limits)]

    def _reach(self, group: Mapping[Control, Value], settle: bool = True) -> None:
        unsettled = {control: value for control, value in group.items() if control.asked != value}
        put(group)
        if settle:
            for control, value in unsettled.items():
                control.settle(value)
            for control, value in group.items():
                control.asked = value


def _by_register(targets: Mapping[Control, Value]) -> Iterator[dict[Control, Value]]:
    """Each control alone, but the fields of one register together."""
    groups: dict[Control | int, dict[Control, Value]] = {}
    for control, value in targets.items():
        address = control.table.address
        groups.setdefault(control if address is None else address, {})[control] = value
    return iter(groups.values())
