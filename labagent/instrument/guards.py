"""The guards that watch over the part."""

import math

from labagent.errors import BenchFault
from labagent.instrument.meters import measure
from labagent.instrument.session import Session
from labagent.instrument.tables import DeviceTable

GUARD_SECONDS = 0.5


class Guards:
    def __init__(self, config: DeviceTable, patience: float, session: Session) -> None:
        self._guards, self._patience, self._session = config.guards, patience, session
        self._blind_since: dict[str, float] = {}
        self._tripped = {name: binding.tripped for name, binding in config.set.items()}
        self._checked: dict[str | None, float] = {}

    def check(self, *, all_due: bool = False, powering_up: bool = False) -> None:
        """While rails come up, a reading that is too low is to be expected."""
        for name, guard in self._guards.items():
            if self._due(name, guard.every or GUARD_SECONDS) or all_due:
                seen = self._measure(name)
                if not (seen <= guard.high and (powering_up or seen >= guard.low)):
                    shown = "an overload" if math.isnan(seen) else f"{seen:g}"
                    self._session.trip(f"the guard {name} read {shown}, outside {guard.low:g} to {guard.high:g}")
        due = self._due(None, GUARD_SECONDS) or all_due
        if due and not powering_up and (tripped := self._session.raised(self._tripped)):
            self._session.trip(f"the instrument's own protection has tripped on {tripped}")

    def _measure(self, name: str) -> float:
        """A guard that stays unreadable guards nothing, so in the end that trips it too."""
        guard, now = self._guards[name], self._session.link.clock.now()
        try:
            seen = measure(self._session, guard, {}, guard.reduce)
        except BenchFault as error:
            if now - self._blind_since.setdefault(name, now) > self._patience:
                self._session.trip(f"the guard {name} has been unreadable for {self._patience:g} s: {error}")
            raise
        self._blind_since.pop(name, None)
        return seen

    def _due(self, name: str | None, every: float) -> bool:
        now = self._session.link.clock.now()
        if due := abs(now - self._checked.get(name, -math.inf)) >= every * 0.9:
            self._checked[name] = now
        return due
