"""One thing that a device can be told to set, and reading it back."""

import itertools
import math
from collections.abc import Mapping
from functools import cached_property

from labagent.errors import BadSetting, BenchFault
from labagent.instrument import reply
from labagent.instrument.link import Refused
from labagent.instrument.session import Session
from labagent.instrument.tables import Setpoint
from labagent.knob import Condition, Knob, Value, is_number

TOLERANCE = 0.01


class Control:
    def __init__(self, name: str, table: Setpoint, knob: Knob | None, session: Session) -> None:
        self.name, self.table, self.session = name, table, session
        self.knob = knob or Knob.model_validate({"values": [table.fixed]})
        self.is_knob = knob is not None and not isinstance(knob, Condition)
        self.ramp = table.ramp
        self.asked: Value | None = None
        """What it has settled at, if that is certain."""
        self.held: Value | None = None
        """What it read back after the last write."""

    @cached_property
    def levels(self) -> list[Value]:
        """Its listed values, or the ends of its range."""
        return self.knob.choices or [end for end in (self.knob.low, self.knob.high) if end is not None]

    @cached_property
    def numeric(self) -> bool:
        return all(map(is_number, self.levels))

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The levels that are known to do no harm."""
        low, high = self.table.low, self.table.high
        lowest, highest = float(self.levels[0]), float(self.levels[-1])
        return lowest if low is None else low, highest if high is None else high

    @property
    def readable(self) -> bool:
        address = self.table.address
        return self.table.query is not None if address is None else self.session.registers[address].readable

    def fits(self, value: Value) -> bool:
        return not self.numeric or self.bounds[0] <= float(value) <= self.bounds[1]

    def read(self) -> Value:
        like = self.levels[0] if self.held is None else self.held
        mixed = any(isinstance(level, str) for level in self.levels)
        seen = self.session.fetch(self.table, str(like) if mixed else like, {})
        if isinstance(seen, str):
            return self._level_named(seen)
        if math.isnan(seen):
            raise BenchFault(f"{self.name} reads back as an overload")
        return int(seen) if self.knob.kind == "int" and seen == int(seen) else seen

    def agrees(self, seen: Value, wanted: Value) -> bool:
        if not (is_number(seen) and is_number(wanted)) or self.table.address is not None:
            return seen == wanted
        return abs(float(seen) - float(wanted)) <= self._tolerance(float(wanted)) * (1 + 1e-9)

    def write(self, value: Value) -> None:
        self.session.run(self.table.write, {"value": value})

    def verify(self, value: Value) -> str | None:
        """Read back what was just written, and say what is wrong with it."""
        self.held = value
        if self.readable and (seen := self.read()) != value:
            self.held = seen
            if not self.agrees(seen, value):
                hint = "; if that is near enough, give a tolerance" if self.numeric and self.table.query else ""
                return f"{self.name} was set to {value!r} but reads back as {seen!r}{hint}"
        return None

    def approach(self, value: Value) -> None:
        """Ramp from the level that is there to one step short of `value`."""
        if not (ramp := self.ramp):
            return
        start, target = float(self.read()), float(value)
        steps = math.ceil(abs(target - start) / ramp.step - 1e-9)
        for step in range(1, steps):
            level = start + (target - start) * step / steps
            self.write(round(level) if self.knob.kind == "int" else round(level, 9))
            self.session.pause(abs(target - start) / steps / ramp.rate)

    def settle(self, value: Value) -> None:
        try:
            self.session.run(self.table.settle, {"value": value})
        except BenchFault as error:
            error.blameless |= not self.is_knob
            raise

    def recheck(self) -> None:
        if self.held is None:
            return
        if self.readable and not self.agrees(seen := self.read(), self.held):
            raise BenchFault(f"{self.name} went from {self.held!r} to {seen!r} unasked; was the device reset?")
        self.session.run(self.table.check, {"value": self.held})

    def _tolerance(self, wanted: float) -> float:
        """By default enough for an instrument's resolution, but never as much as reaches the next level."""
        if self.table.tolerance is not None:
            return self.table.tolerance
        if not self.numeric:
            return 0.0
        numbers = [float(level) for level in self.levels]
        gaps = [b - a for a, b in itertools.pairwise(numbers)] if self.knob.values else []
        gap = min(gaps, default=self.knob.step or (1 if self.knob.kind == "int" else math.inf))
        size = abs(wanted) if self.knob.log else max(abs(wanted), numbers[-1] - numbers[0])
        return min(TOLERANCE * size, 0.49 * gap)

    def _level_named(self, text: str) -> Value:
        exact = [level for level in self.levels if str(level) == text]
        alike = [level for level in self.levels if reply.same_word(str(level), text)]
        return (exact or alike)[0] if len(exact or alike) == 1 else text


def put(targets: Mapping[Control, Value], *, ramp: bool = True) -> None:
    """Write and read back one control, or several fields of one register. It takes two failures to count."""
    for control in targets:
        control.asked = None
    if _try(targets, ramp) and (complaint := _try(targets, ramp)):
        if any(control.is_knob for control in targets):
            raise BadSetting(complaint)
        raise BenchFault(complaint, blameless=True)


def _try(targets: Mapping[Control, Value], ramp: bool) -> str:
    """What went wrong, if anything."""
    first, value = next(iter(targets.items()))
    registers = first.session.registers
    try:
        if ramp:
            first.approach(value)
        if first.table.address is None:
            first.write(value)
        else:
            fields = {registers.bits(control.table): int(value) for control, value in targets.items()}
            registers.write(first.table.address, fields)
    except Refused as error:
        return f"{first.name}: {error}"
    with registers.at_a_glance():
        return "; ".join(filter(None, [control.verify(value) for control, value in targets.items()]))
