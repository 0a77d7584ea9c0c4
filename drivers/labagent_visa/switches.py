"""Outputs that a device's own steps switch with SCPI's OUTPut command."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from labagent.errors import BenchFault
from labagent.instrument import reply
from labagent.instrument.session import Session
from labagent.instrument.tables import Query, Step

_OUTPUT = re.compile(
    r"(?i)(?P<header>:?OUTP(?:UT)?(?P<suffix>\d*)(?::STATE?)?)\s+(?:(?P<named>CH\d)\s*,\s*)?"
    r"(?P<state>0|1|ON|OFF)(?:\s*,\s*\(@(?P<listed>\d\d?(?:\s*[,:]\s*\d\d?)*)\))?"
)
_VOLTAGE = re.compile(r"(?i):?(?:SOUR(?:CE)?(?P<suffix>\d*):)?VOLT.*?(?P<channel>,\s*\(@.*\))?")
_SELECT = re.compile(r"(?i):?INST(?:RUMENT)?(?::N?SEL(?:ECT)?)?\s+\w+")


@dataclass(frozen=True)
class StepSwitch:
    name: str
    query: str = field(compare=False)
    on: str = field(compare=False)
    off: str = field(compare=False)
    select: str = field(compare=False)
    """The command that chooses its channel, if the others do not name it."""

    def state(self, session: Session, assumed: str = "0") -> bool | None:
        """None if the instrument cannot say."""
        self._choose(session)
        try:
            return reply.truth(reply.word(session.probe(self.query, assumed) or "", self.query))
        except ValueError:
            return None

    def cut(self, session: Session) -> None:
        self._choose(session)
        session.send(self.off)

    def verify_off(self, session: Session) -> None:
        self._choose(session)
        if session.fetch(Query(query=self.query), False, {}):
            raise BenchFault(f"AN OUTPUT IS STILL ON: {self.query!r} says so, after {self.off!r}")

    def _choose(self, session: Session) -> None:
        if self.select:
            session.send(self.select)


def switched(steps: Iterable[Step]) -> dict[StepSwitch, bool]:
    """The state that the steps leave each output in."""
    states, select = {}, ""
    for command in _commands(steps):
        if _SELECT.fullmatch(command):
            select = command
        elif match := _OUTPUT.fullmatch(command):
            header, named = match["header"], match["named"]
            for number in _channels(match["listed"]):
                channel = f"(@{number})" if number else named or ""
                on, off = (
                    f"{header} {named},{word}" if named else f"{header} {digit},{channel}".rstrip(",")
                    for word, digit in (("ON", 1), ("OFF", 0))
                )
                chosen = "" if channel or match["suffix"] else select
                name = f"output {match['suffix']}{channel}{chosen.rpartition(' ')[2]}".upper().strip()
                states[StepSwitch(name, f"{header}? {channel}".strip(), on, off, chosen)] = reply.truth(match["state"])
    return states


def behind(write: Iterable[Step]) -> list[StepSwitch]:
    """The outputs that SCPI would have for the voltage that these steps set."""
    steps = []
    for command in _commands(write):
        if voltage := _VOLTAGE.fullmatch(command):
            steps.append(Step(send=f"OUTP{voltage['suffix'] or ''} 0{voltage['channel'] or ''}"))
        elif _SELECT.fullmatch(command):
            steps.append(Step(send=command))
    return list(switched(steps))


def _commands(steps: Iterable[Step]) -> list[str]:
    return [part.strip() for step in steps for part in (step.send or "").split(";")]


def _channels(listed: str | None) -> list[int | None]:
    if not listed:
        return [None]
    spans = ([int(end) for end in span.split(":")] for span in listed.split(","))
    return [number for span in spans for number in range(min(span), max(span) + 1)]
