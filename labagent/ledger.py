"""The per-user record of devices that have not been put back yet: one file for each."""

import hashlib
import json
import logging
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from labagent.driver import Identity, Snapshot
from labagent.errors import InputError, StorageError
from labagent.home import home, write_whole
from labagent.lock import Lock

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """All that it takes to rebuild a device's driver and put the device back, without its campaign."""

    identity: Identity
    snapshot: Snapshot
    name: str
    bench: str
    position: int
    table: dict[str, Any]
    names: list[str]
    problem: dict[str, Any]
    base: str
    file: str
    folder: str | None
    part: str | None

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return TypeAdapter(cls).validate_python(json.loads(path.read_bytes()))
        except (ValueError, ValidationError):
            raise InputError(
                f"{path}: this restore record is damaged; put its device back by hand, then delete it"
            ) from None

    @property
    def path(self) -> Path:
        return _path(self.identity)

    def write(self) -> None:
        if self.path.exists():
            raise StorageError(f"{self.path}: {self.name} has an unfinished restore; run `labagent restore`")
        try:
            write_whole(self.path, json.dumps(asdict(self), indent=1).encode())
        except OSError as error:
            raise StorageError(f"{self.path}: cannot record the device's original values: {error.strerror}") from None

    def clear(self) -> None:
        self.path.unlink(missing_ok=True)


def find(identity: Identity) -> Entry | None:
    return Entry.read(_path(identity)) if identity.id is not None and _path(identity).exists() else None


def entries() -> list[Entry]:
    """A damaged entry is reported, and does not stand in the way of the others."""
    found = []
    for path in home("ledger").glob("*.json"):
        try:
            found.append(Entry.read(path))
        except FileNotFoundError:
            continue  # its device was put back a moment ago
        except InputError as error:
            log.warning("%s", error)
    return sorted(found, key=lambda entry: (entry.base, entry.file, entry.bench, entry.position))


def left_by(campaign: Path, devices: Collection[Identity] = ()) -> list[Entry]:
    """The entries of the campaign with this folder or file. If the folder has moved, its devices tell."""
    path, ids = campaign.resolve(), {identity.id for identity in devices}
    return [
        entry
        for entry in entries()
        if str(path) in (entry.folder, str(Path(entry.base, entry.file)))
        or (entry.identity.id in ids and entry.folder and not Path(entry.folder).exists())
    ]


def lock_device(identity: Identity, name: str, purpose: str) -> Lock | None:
    if identity.id is None:
        return None
    return Lock(home("locks") / f"{_digest(identity.id)}.lock", f"{name} ({identity.id})", purpose)


def _path(identity: Identity) -> Path:
    """Another build has other stock values, so an entry never applies to it."""
    return home("ledger") / f"{_digest(identity.id)}-{_digest(identity.build)}.json"


def _digest(text: str | None) -> str:
    return hashlib.sha256(str(text).encode()).hexdigest()[:20]
