"""Asking a device for values, and taking it through steps."""

import logging
import math
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import TypeVar

from labagent.errors import BadSetting, BenchFault, LabagentError, Unsafe
from labagent.expression import Expression
from labagent.instrument import reply
from labagent.instrument.link import Link
from labagent.instrument.registers import Registers, extract
from labagent.instrument.tables import DeviceTable, Flag, Query, Step, Wanted
from labagent.instrument.template import render
from labagent.knob import Value

T = TypeVar("T")
Values = Mapping[str, Value]
condition = cache(Expression)
log = logging.getLogger(__name__)


class Session:
    """A rehearsal replaces every method that reaches the link, and takes `assumed` for the answer."""

    def __init__(self, link: Link, config: DeviceTable, pause: Callable[[float], None]) -> None:
        self.link = link
        self.registers = Registers(self, config)
        self._timeout = config.timeout
        self._pause = pause

    def send(self, command: str, timeout: float | None = None) -> None:
        self.link.send(command, timeout)

    def reset(self, how: str) -> None:
        self.link.reset(how)

    def pause(self, seconds: float) -> None:
        self._pause(seconds)

    def vouch(self) -> None:
        self.link.vouch()

    def probe(self, query: str, assumed: str) -> str | None:
        return self.link.probe(query)

    def trip(self, why: str) -> None:
        self.link.transcript.note(why)
        log.warning("switching every output off: %s", why)  # the error is shown only once the bench is back
        raise Unsafe(why)

    def ask_block(self, query: Query, values: Values) -> bytes:
        return self.link.ask_block(render(query.query or "", values), query.timeout)

    def ask(self, query: Query, values: Values, parse: Callable[[str], T], assumed: T) -> T:
        """What `parse` makes of the one line of the reply that it accepts."""
        command = render(query.query or "", values)
        # The time-out of a whole wait is far too long for one poll, unless it is *OPC?, which blocks.
        polled = isinstance(query, Step) and query.until and not command.upper().endswith("*OPC?")
        answer = self.link.ask(command, None if polled else query.timeout)
        found, why = [], "it is empty"
        for line in filter(reply.clean, answer.splitlines()):
            try:
                found.append(parse(_pick(query, line, command)))
            except ValueError as error:
                why = str(error)
        if len(found) == 1:
            return found[0]
        self.link.drop()  # this may be half a reply, with the other half still to come
        why = f"{len(found)} of its lines could be the value" if found else why
        raise BenchFault(
            f"cannot read {answer!r:.200}, the reply to {command!r}: {why}. "
            "If the reply is as it should be, pick the value out with field or pattern"
        )

    def number(self, query: Query, text: str, into: str = "") -> float:
        amount = reply.number(text, query.base, query.unit or "", into)
        if amount > query.invalid_above or math.isnan(amount):
            return math.nan
        if query.bits and amount != int(amount):
            raise ValueError("it is not a whole number, so it has no bits")
        return extract(int(amount), query.bits, query.signed) if query.bits else amount

    def fetch(self, query: Query, like: Value, values: Values, into: str = "") -> Value:
        """A value of the same kind as `like`: text, true or false, or a number. ON may be a whole number."""
        if query.address is not None:
            field = extract(self.registers.read(query.address), self.registers.bits(query), query.signed)
            return bool(field) if isinstance(like, bool) else field

        def parse(text: str) -> Value:
            if isinstance(like, str):
                return text
            if isinstance(like, bool):
                return reply.truth(str(self.number(query, text)) if query.bits else text)
            if isinstance(like, int) and text.isalpha() and query.base == 10:
                return int(reply.truth(text))
            return self.number(query, text, into)

        return self.ask(query, values, parse, like)

    def holds(self, query: Query, wanted: Wanted, values: Values, assumed: bool) -> tuple[bool, Value]:
        """Whether the device's answer is as wanted, and the answer."""
        seen = self.fetch(query, 0.0 if wanted.equals is None else wanted.equals, values)
        if isinstance(seen, str):
            return reply.same_word(seen, str(wanted.equals)), seen
        close = wanted.near is None or abs(seen - float(values["value"])) <= wanted.near
        return close and wanted.low <= seen <= wanted.high and wanted.equals in (None, seen), seen

    def raised(self, flags: Mapping[str, Iterable[Flag]]) -> str | None:
        """The name and the answer of the first flag that is raised."""
        for name, flag in ((name, flag) for name, listed in flags.items() for flag in listed):
            if (answer := self.holds(flag, flag.means, {}, assumed=False))[0]:
                return f"{name} ({flag.query or 'its register'} says {answer[1]})"
        return None

    def run(self, steps: Iterable[Step], values: Values, *, blame_setting: bool = False) -> None:
        """With `blame_setting`, a wait that is in vain says that the setting is bad."""
        for step in steps:
            if step.when and not condition(step.when)(values):
                continue
            self.registers.look_afresh()
            if step.wait is not None:
                self.pause(step.wait)
            elif step.reset:
                self.reset(step.reset)
            elif step.address is not None and step.write is not None:
                self.registers.write(step.address, {self.registers.bits(step): step.write})
            elif wanted := step.until or step.expect:
                self._await(step, wanted, values, blame_setting and bool(step.until))
            else:
                self.send(render(step.send or step.query or "", values), step.timeout)

    def _await(self, step: Step, wanted: Wanted, values: Values, blame_setting: bool) -> None:
        patience = (step.timeout or self._timeout) if step.until else 0.0
        deadline = self.link.clock.now() + patience
        while not (answer := self.holds(step, wanted, values, assumed=True))[0]:
            left = deadline - self.link.clock.now()
            if left <= 0:
                asked = repr(render(step.query, values)) if step.query else f"register {step.address:#x}"
                waited = f" after {patience:g} s" if patience else ""
                bad_setting = step.otherwise == "bad-setting" if step.otherwise else blame_setting
                raise (BadSetting if bad_setting else BenchFault)(
                    f"{asked} gave {answer[1]!r}{waited}; wanted {wanted}"
                )
            self.pause(min(step.every, left))


def _pick(query: Query, line: str, command: str) -> str:
    line = reply.clean(line)
    if query.pattern:
        if not (match := re.search(query.pattern, line)):
            raise ValueError(f"it does not match {query.pattern!r}")
        line = match[match.re.groups] or ""
    if query.field:
        if len(parts := reply.fields(line)) < query.field:
            raise ValueError(f"it has no field {query.field}")
        line = parts[query.field - 1]
    return reply.word(line, command)


def carry_on(actions: Iterable[Callable[[], object]]) -> None:
    """Do them all, whatever fails, and then raise for all that did."""
    failures = []
    for action in actions:
        try:
            action()
        except LabagentError as error:
            failures.append(str(error))
    if failures:
        raise BenchFault("; ".join(dict.fromkeys(failures)))


def insist(action: Callable[[], object]) -> None:
    """For switching off, which cannot wait for a back-off: the first try may only find the link dead."""
    try:
        action()
    except BenchFault:
        action()
