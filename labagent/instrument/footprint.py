"""Telling, after a crash, whether the part on the bench is still the one that was left changed."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from labagent.driver import Identity, Snapshot
from labagent.errors import BenchFault
from labagent.home import home, write_whole
from labagent.instrument.control import Control
from labagent.instrument.session import Session
from labagent.space import Setting


class Footprint:
    """A part that cannot name itself is known by its knobs: each holds what was found there or written last."""

    def __init__(self, identity: Identity, controls: Iterable[Control], session: Session) -> None:
        self._id, self._part, self._session = identity.id, identity.part, session
        self.controls = {control.name: control for control in controls if control.readable}

    @property
    def _path(self) -> Path:
        return home("footprints") / f"{hashlib.sha256(str(self._id).encode()).hexdigest()[:20]}.json"

    def read(self) -> Setting:
        with self._session.registers.at_a_glance():
            return {name: control.read() for name, control in self.controls.items()}

    def leave(self, *settings: Setting) -> None:
        """The settings that a crash from now on may leave, in any mixture."""
        if self.controls:
            write_whole(self._path, json.dumps({"part": self._part, "settings": settings}).encode())

    def refuse_another_part(self, found: Snapshot) -> None:
        if not (self.controls and self._path.exists()):
            return
        if doubt := self._doubt(found, **json.loads(self._path.read_bytes())):
            raise BenchFault(
                f"{doubt}, so the earlier part's values were not written to it. Connect that part and run "
                "`labagent restore`, or delete its record to give them up"
            )

    def clear(self) -> None:
        if self.controls:
            self._path.unlink(missing_ok=True)

    def _doubt(self, found: Snapshot, part: str | None, settings: list[Setting]) -> str | None:
        if part and self._part:
            return None if part == self._part else f"it holds the part {self._part}, and not {part}"
        for name, seen in self.read().items():
            known = (setting[name] for setting in (found["values"], *settings) if name in setting)
            if not any(self.controls[name].agrees(seen, level) for level in known):
                return f"it may hold another part: {name} reads {seen!r}, which labagent neither found nor wrote last"
        return None
