"""A dry run: the driver's own logic, with a list in place of the link."""

from collections.abc import Callable

from labagent.instrument.link import Link
from labagent.instrument.session import Session, T, Values
from labagent.instrument.tables import DeviceTable, Query, Step, Wanted
from labagent.instrument.template import render
from labagent.knob import Value


class Rehearsal(Session):
    """Outputs are taken to be off, registers at their reset values, and every answer as hoped."""

    def __init__(self, link: Link, config: DeviceTable) -> None:
        self.lines: list[str] = []
        super().__init__(link, config, self._note_pause)

    def _note_pause(self, seconds: float) -> None:
        if seconds:
            self.lines.append(f"# wait {seconds:.3g} s")

    def send(self, command: str, timeout: float | None = None) -> None:
        self.lines.append(command)

    def reset(self, how: str) -> None:
        self.lines.append(f"# reset by {how}")

    def vouch(self) -> None:
        pass

    def probe(self, query: str, assumed: str) -> str | None:
        self.lines.append(query)
        return assumed

    def trip(self, why: str) -> None:
        pass

    def ask_block(self, query: Query, values: Values) -> bytes:
        return self.ask(query, values, str.encode, bytes(8))

    def ask(self, query: Query, values: Values, parse: Callable[[str], T], assumed: T) -> T:
        self.lines.append(render(query.query or "", values))
        return assumed

    def holds(self, query: Query, wanted: Wanted, values: Values, assumed: bool) -> tuple[bool, Value]:
        _, seen = super().holds(query, wanted, values, assumed)
        if isinstance(query, Step):
            self.lines[-1] += f"    # {'until' if query.until else 'expect'} {wanted}"
        return assumed, seen
