"""What can be found wrong with a device's table before anything is sent."""

import itertools
from collections.abc import Mapping

from labagent.errors import InputError, suggest
from labagent.instrument import reply
from labagent.instrument.control import Control
from labagent.instrument.panel import Panel
from labagent.instrument.registers import Registers, mask, span
from labagent.instrument.session import condition
from labagent.instrument.tables import DeviceTable, Query, Step, walk
from labagent.instrument.template import places, render
from labagent.knob import Knob, Value
from labagent.problem import Metric
from labagent.schema import within

MOST_RAMP_STEPS = 10_000
Scope = Mapping[str, list[Value]]
"""The names that a command may use, with values to try it on."""


def check_names(config: DeviceTable, knobs: Mapping[str, Knob], metrics: Mapping[str, Metric]) -> None:
    for name, binding in config.set.items():
        if name in knobs and binding.fixed is not None:
            raise InputError(f"set.{name}: a knob or condition cannot be fixed; remove fixed")
        if name not in knobs and binding.fixed is None:
            raise InputError(
                f"set.{name}: no knob or condition has this name; {suggest(name, knobs)} "
                "(To hold it at one value, give fixed.)"
            )
        levels = knobs[name].values or [] if name in knobs else [binding.fixed]
        is_level = binding.output or binding.ramp or (binding.low, binding.high) != (None, None)
        if is_level and any(isinstance(level, str | bool) for level in levels):
            raise InputError(f"set.{name}: output, ramp, low and high are for numbers; remove them")
    for name, reading in config.read.items():
        if reading.unit and name in metrics and reading.scale is None and reading.reduce != "integral":
            try:
                reply.power(reading.unit, metrics[name].unit)
            except ValueError as error:
                raise InputError(f"read.{name}: {error} as metrics.{name} says; correct that, or give scale") from None
    for key, query in walk(config):
        if query.address is not None and not config.bus:
            raise InputError(f"{key}: an address needs a bus, to say how registers are reached; add bus or a profile")


def check_panel(panel: Panel, conditions: Mapping[str, Knob]) -> None:
    registers = panel.session.registers
    own = {control.name: _samples(control) for control in panel.controls}
    of_a_run = {name: knob.choices or [knob.value_at(0.371)] for name, knob in conditions.items()} | own
    scopes: dict[str, Scope] = {
        "bus": {"address": [0]},
        "start": own,
        "work": of_a_run,
        "stop": of_a_run,
        "read": of_a_run,
    }
    for control in (*panel.controls, *panel.limits):
        with within(f"set.{control.name}"):
            _check_control(control, registers)
    for key, query in walk(panel.config):
        with within(key):
            section, _, rest = key.partition(".")
            scope = scopes.get(section, {})
            if section == "read" and panel.config.read[rest.partition(".before.")[0]].every:
                scope = own  # sampling starts before the run's other conditions are known
            if section == "set" and (owner := _owner(rest, panel)):
                scope = {"value": _samples(owner)}
            _check_query(query, scope, registers)
    if bus := panel.config.bus:
        with within("bus.write"):
            _check_template(bus.write, {"address": [0], "value": [0]})
    fields = [control for control in panel.controls if control.table.address is not None]
    for one, other in itertools.combinations(fields, 2):
        shared = mask(registers.bits(one.table)) & mask(registers.bits(other.table))
        if shared and one.table.address == other.table.address:
            raise InputError(f"set.{other.name}: its bits overlap those of {one.name}; correct one of them")


def _samples(control: Control) -> list[Value]:
    stock = control.knob.stock
    return [*control.levels, control.knob.value_at(0.371), *([] if stock is None else [stock])]


def _owner(key: str, panel: Panel) -> Control | None:
    """The control whose value the step at this key may use."""
    name, step_list, _ = ["", "", *key.replace(".output.limits.", ".").rsplit(".", 2)][-3:]
    named = (control for control in (*panel.controls, *panel.limits) if control.name == name)
    return next(named, None) if step_list in ("write", "settle", "check") else None


def _check_control(control: Control, registers: Registers) -> None:
    table = control.table
    initial = getattr(table, "initial", None)
    unverified = None if control.readable and not getattr(table, "output", None) else control.knob.stock
    for level in (*control.levels, initial, unverified):
        if level is not None and control.numeric and not _within(float(level), table.low, table.high):
            raise InputError(f"{level} is outside its low and high; narrow the knob or condition, or widen these")
    if control.ramp and (control.bounds[1] - control.bounds[0]) / control.ramp.step > MOST_RAMP_STEPS:
        raise InputError(f"its ramp would take over {MOST_RAMP_STEPS:,} steps; make step larger")
    if table.address is None:
        if not any("value" in places(step.send or step.query or "") or step.when for step in table.write):
            raise InputError("write has no place for the value; put {value} in it")
        return
    room = span(registers.bits(table), table.signed)
    for level in _samples(control):
        if not isinstance(level, int) or level not in room:
            sign = "" if table.signed else " (or say signed = true)"
            raise InputError(f"its bits hold whole numbers from {room[0]} to {room[-1]}, not {level!r}{sign}")


def _within(level: float, low: float | None, high: float | None) -> bool:
    return (low is None or low <= level) and (high is None or level <= high)


def _check_query(query: Query, scope: Scope, registers: Registers) -> None:
    _check_template(query.query or "", scope)
    if isinstance(query, Step):
        _check_template(query.send or "", scope)
        wanted = query.until or query.expect
        used = {*condition(query.when).names} if query.when else set()
        _check_scope(used | ({"value"} if wanted and wanted.near is not None else set()), scope)
    if query.address is None:
        return
    register, bits = registers[query.address], registers.bits(query)
    writes = getattr(query, "write", None) is not None
    if sum(bits) > registers.bus.width:
        raise InputError(f"its bits reach past a register's {registers.bus.width}; correct bits or bus.width")
    if register.access == ("write-once" if writes else "write-only"):
        raise InputError(f"register {query.address:#x} is {register.access}, so it cannot be used here")
    if isinstance(query, Step) and query.write is not None and query.write not in span(bits, query.signed):
        raise InputError(f"{query.write} does not fit its bits")


def _check_template(template: str, scope: Scope) -> None:
    names = places(template)
    _check_scope(names, scope)
    for name in names:
        for level in scope[name]:
            render(template, {other: scope[other][0] for other in names} | {name: level})


def _check_scope(names: set[str], scope: Scope) -> None:
    for name in sorted(names - scope.keys()):
        raise InputError(f"'{name}' has no value here; {suggest(name, scope)}")
