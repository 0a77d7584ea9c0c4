"""The keys that instruments and consoles share in a campaign file."""

import math
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, StrictInt, model_validator

from labagent.instrument import reply
from labagent.instrument.template import Command
from labagent.knob import CheckedValue
from labagent.schema import Seconds, Table, listed


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    return text


def _bits(bits: object) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\[?(\d\d?)(?: *: *(\d\d?))?\]?", str(bits).strip())):
        raise ValueError(f"should be one bit, such as 3, or a field, such as '7:4', not {bits!r:.60}")
    lowest, highest = sorted((int(match[1]), int(match[2] or match[1])))
    return lowest, highest - lowest + 1


def _unit(unit: str) -> str:
    reply.power(unit)
    return unit


def _short_for(key: str) -> BeforeValidator:
    """A plain value may stand for a table with that one key."""
    return BeforeValidator(lambda given: given if isinstance(given, dict | Table) else {key: given})


Pattern = Annotated[str, AfterValidator(_pattern)]
Bits = Annotated[tuple[int, int], BeforeValidator(_bits)]
"""The lowest bit and the number of bits."""
Word = Annotated[StrictInt, Field(ge=0)]
Deadline = Annotated[Seconds, Field(gt=0, le=86_400)]
Reduction = Literal["mean", "median", "min", "max", "rms", "std", "peak-to-peak", "sum", "last", "integral"]


class Query(Table):
    """Where a value comes from: the reply to a command, or a register."""

    query: Command | None = None
    address: Word | None = None
    pattern: Pattern | None = None
    field: StrictInt | None = Field(default=None, ge=1)
    base: Literal[2, 10, 16] = 10
    unit: Annotated[str, AfterValidator(_unit)] | None = None
    bits: Bits | None = None
    signed: StrictBool = False
    invalid_above: float = math.inf
    timeout: Deadline | None = None

    @property
    def asks(self) -> bool:
        return self.query is not None or self.address is not None

    @model_validator(mode="after")
    def _check_query(self) -> Self:
        if self.query is not None and self.address is not None:
            raise ValueError("give query or address, not both")
        if self.signed and not self.bits:
            raise ValueError("signed needs bits, such as '7:0'")
        if self.pattern and re.compile(self.pattern).groups > 1:
            raise ValueError("pattern should have one group, around the value; write others as (?:...)")
        return self


class Question(Query):
    """A query that cannot be left out."""

    @model_validator(mode="after")
    def _check_question(self) -> Self:
        if not self.asks:
            raise ValueError("give a query, or the address of a register")
        return self


class Wanted(Table):
    equals: CheckedValue | None = None
    low: float = -math.inf
    high: float = math.inf
    near: float | None = Field(default=None, ge=0)

    @model_validator(mode="after")
    def _check_wanted(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("give a value, or low, high or near")
        return self

    def __str__(self) -> str:
        given = self.model_dump(exclude_unset=True)
        return ", ".join(f"{key} {value}".removeprefix("equals ") for key, value in given.items())


class Flag(Question):
    means: Annotated[Wanted, _short_for("equals")] = Field(default_factory=lambda: Wanted(equals=True))


class Step(Query):
    send: Command | None = None
    wait: Seconds | None = None
    reset: Command | None = None
    write: StrictInt | None = None
    until: Annotated[Wanted, _short_for("equals")] | None = None
    expect: Annotated[Wanted, _short_for("equals")] | None = None
    every: Deadline = 0.1
    otherwise: Literal["bench-fault", "bad-setting"] | None = None
    when: str | None = None

    @model_validator(mode="after")
    def _check_step(self) -> Self:
        actions = (self.send, self.wait, self.reset, self.query, self.address)
        if sum(action is not None for action in actions) != 1:
            raise ValueError("a step has one of send, wait, query, address or reset")
        given = sum(key is not None for key in (self.until, self.expect, self.write))
        if given > self.asks:
            raise ValueError("until, expect and write go with a query or an address, one at a time")
        if self.address is not None and not given:
            raise ValueError("a step with an address needs write, until or expect")
        if self.write is not None and self.address is None:
            raise ValueError("write goes with an address; to give a command, use send")
        return self


_ONE_OR_MORE = BeforeValidator(listed)
Steps = Annotated[tuple[Annotated[Step, _short_for("send")], ...], _ONE_OR_MORE]
Flags = Annotated[tuple[Annotated[Flag, _short_for("query")], ...], _ONE_OR_MORE]


class Ramp(Table):
    step: float = Field(gt=0)
    rate: float = Field(gt=0)
    """Per second."""


class Setpoint(Query):
    """Something that can be set. Its query or address reads it back."""

    write: Steps = ()
    fixed: CheckedValue | None = None
    low: float | None = None
    high: float | None = None
    tolerance: float | None = Field(default=None, ge=0)
    ramp: Ramp | None = None
    settle: Steps = ()
    check: Steps = ()

    @model_validator(mode="after")
    def _check_setpoint(self) -> Self:
        if bool(self.write) == (self.address is not None):
            raise ValueError("give either write, such as 'VOLT {value}', or the address of a register")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError(f"low ({self.low}) is above high ({self.high}); swap them")
        if self.ramp and not self.query:
            raise ValueError("a ramp starts from the level that is read; add a query")
        return self


class Switch(Flag):
    """The switch of an output. Its query tells whether it is on."""

    on: Steps
    off: Steps
    rest: float = 0.0
    at_rest: Steps = ()
    """If given, the output is switched off only once these have passed."""
    when_off: str | None = None
    limits: dict[str, Setpoint] = Field(default_factory=dict)


class Binding(Setpoint):
    output: Switch | None = None
    initial: float | None = None
    limited: Flags = ()
    tripped: Flags = ()

    @model_validator(mode="after")
    def _check_binding(self) -> Self:
        if self.output and not self.query:
            raise ValueError("an output ramps from the level that is read; add a query")
        for name, limit in self.output.limits.items() if self.output else ():
            if limit.fixed is None:
                raise ValueError(f"give output.limits.{name} its value, as fixed")
        return self


class Reading(Question):
    before: Steps = ()
    scale: float | None = None
    offset: float = 0.0
    reduce: Reduction | None = None
    block: Literal["int8", "uint8", "int16", "uint16", "int32", "uint32", "float32", "float64"] | None = None
    byte_order: Literal["big", "little"] = "big"
    every: Deadline | None = None

    @model_validator(mode="after")
    def _check_reading(self) -> Self:
        if self.block and (not self.reduce or not self.query or self.every):
            raise ValueError("a block needs a query and reduce, such as 'mean', and cannot be sampled")
        if self.reduce == "integral" and not self.every:
            raise ValueError("an integral is taken over time; add every, such as '100ms'")
        return self


class Guard(Reading):
    low: float = -math.inf
    high: float = math.inf

    @model_validator(mode="after")
    def _check_guard(self) -> Self:
        if not {"low", "high"} & self.model_fields_set or self.low > self.high:
            raise ValueError("a guard needs low, high or both, with low below high")
        if self.reduce == "integral":
            raise ValueError("a guard judges each reply by itself, so it has no integral")
        return self


class Bus(Question):
    """How any register is read and written."""

    write: Command
    width: Literal[8, 16, 32, 64] = 32


class Register(Table):
    address: Word
    access: Literal["read-write", "write-only", "clear-on-read", "write-once"] = "read-write"
    reset: Word | None = None
    write_zero: Word = 0

    @property
    def readable(self) -> bool:
        return self.access not in ("write-only", "clear-on-read")

    @model_validator(mode="after")
    def _check_register(self) -> Self:
        if not self.readable and self.reset is None:
            raise ValueError(f"a {self.access} register needs its reset value, for the bits of no knob")
        return self


class DeviceTable(Table):
    profile: str | None = None
    timeout: Deadline = 5.0
    delay: Seconds = 0.0
    identity: Pattern = ""
    part: Annotated[Question, _short_for("query")] | None = None
    needs_power: StrictBool | None = None
    bus: Bus | None = None
    registers: tuple[Register, ...] = ()
    set: dict[str, Annotated[Binding, _short_for("write")]] = Field(default_factory=dict)
    read: dict[str, Annotated[Reading, _short_for("query")]] = Field(default_factory=dict)
    guards: dict[str, Guard] = Field(default_factory=dict)
    prepare: Steps = ()
    start: Steps = ()
    work: Steps = ()
    stop: Steps = ()
    recover: Steps = ()
    safe: Steps = ()


def walk(node: Any, key: str = "") -> Iterator[tuple[str, Query]]:
    """Every query and step in a table, with its dotted key."""
    if isinstance(node, Query):
        yield key, node
    if isinstance(node, Table | dict | tuple):
        for name, child in enumerate(node) if isinstance(node, tuple) else dict(node).items():
            yield from walk(child, f"{key}.{name}".lstrip("."))
