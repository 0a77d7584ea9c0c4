"""A campaign's only record: one SQLite file, synced at every write."""

import contextlib
import json
import sqlite3
import weakref
from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from types import GenericAlias
from typing import Any, Self, TypeVar

from pydantic import Json

from labagent.errors import InputError, StorageError
from labagent.lock import Lock
from labagent.problem import Problem
from labagent.result import Progress
from labagent.run import Run
from labagent.schema import rebuild
from labagent.secrecy import public_table

FILE_NAME, LOCK_NAME, LOG_NAME, STOP_NAME = "journal.sqlite", "campaign.lock", "labagent.log", "stop-requested"
FORMAT_VERSION = 1
_FAR_FUTURE = 1e11  # seconds since 1970
_APPLICATION_ID = int.from_bytes(b"LABA")
_SCHEMA = f"""
BEGIN;
CREATE TABLE notes (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE events (time REAL, kind TEXT, bench TEXT, run INTEGER, message TEXT, seconds REAL);
CREATE TABLE trail (runs INTEGER PRIMARY KEY, elapsed REAL, objective REAL);
CREATE TABLE runs (
    number INTEGER PRIMARY KEY, knobs TEXT, conditions TEXT, "case" INTEGER, role TEXT, is_stock INTEGER,
    bench TEXT, part TEXT, attempt INTEGER, status TEXT, metrics TEXT, applied TEXT, why TEXT, strikes INTEGER,
    started REAL, finished REAL, elapsed REAL, told INTEGER, memo TEXT
);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_RUN_FIELDS = [field.name for field in fields(Run)]
_JSON_FIELDS = {"knobs", "conditions", "metrics", "applied", "memo"}
_JSON: Any = Json
_CELLS = tuple(_JSON[field.type] if field.name in _JSON_FIELDS else field.type for field in fields(Run))
_ROWS: Any = GenericAlias(list, GenericAlias(tuple, _CELLS))
_COLUMNS = ", ".join(f'"{name}"' for name in _RUN_FIELDS)
_SAVE_RUN = f"INSERT OR REPLACE INTO runs ({_COLUMNS}) VALUES ({', '.join('?' * len(_RUN_FIELDS))})"
_writers: weakref.WeakValueDictionary[Path, "Journal"] = weakref.WeakValueDictionary()
T = TypeVar("T")


@dataclass(frozen=True)
class Event:
    """Something on the timeline: a start, fault, pause, set-aside, end or later restore."""

    time: float
    kind: str
    bench: str = ""
    run: int | None = None
    message: str = ""
    seconds: float = 0.0


class Journal:
    def __init__(self, name: str, address: str, lock: Lock | None = None) -> None:
        self._name, self._lock = name, lock
        self.closed = self._has_written = False
        with self._errors():
            self._db = sqlite3.connect(address, uri=True, timeout=30, check_same_thread=False)

    @classmethod
    def for_writing(cls, folder: Path | None) -> Self:
        """Within one process the newest writer takes over, as when a notebook cell is run again."""
        if folder is None:
            journal = cls("the journal", "file::memory:")
            journal._db.executescript(_SCHEMA)
            return journal
        path = (folder / FILE_NAME).resolve()
        if earlier := _writers.get(path):
            earlier.close()
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock = Lock(folder / LOCK_NAME, f"the campaign folder {folder}")
        except OSError as error:
            raise InputError(f"{folder}: cannot be a campaign folder: {error.strerror}") from None
        journal = _writers[path] = cls(str(folder / FILE_NAME), path.as_uri(), lock)
        try:
            with journal._errors():
                if journal._is_new():
                    journal._db.executescript(_SCHEMA)
                elif (damage := journal._db.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                    raise sqlite3.DatabaseError(damage.splitlines()[-1])
        except BaseException:
            journal.close()
            raise
        return journal

    @classmethod
    def for_reading(cls, folder: Path) -> Self:
        """Sees the journal as it stood at this moment, whatever its writer does meanwhile."""
        path = folder / FILE_NAME
        if not path.is_file():
            raise InputError(f"{folder}: is not a campaign folder (it has no {FILE_NAME})")
        journal = cls(str(path), f"{path.resolve().as_uri()}?mode=ro")
        with journal._errors():
            journal._db.execute("BEGIN")
            if journal._is_new() or journal.note("problem") is None:
                journal.close()  # its read lock would keep the campaign from beginning
                raise InputError(f"{folder}: the campaign has not begun yet")
        return journal

    def save(self, *runs: Run, event: Event | None = None, **notes: Any) -> None:
        """All or nothing."""
        with self._writing():
            self._db.executemany(_SAVE_RUN, map(_row, runs))
            if event:
                self._db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", tuple(vars(event).values()))
            self._save_notes(notes)

    def save_progress(self, progress: Progress, **notes: Any) -> None:
        with self._writing():
            self._save_notes(notes | {"progress": asdict(progress)})
            if progress.result.objective is not None:
                step = progress.runs, progress.elapsed, progress.result.objective
                self._db.execute("INSERT OR REPLACE INTO trail VALUES (?, ?, ?)", step)

    def clear(self) -> None:
        """Forget a false start, in which nothing was measured."""
        with self._writing():
            self._db.execute("DELETE FROM runs")
            self._db.execute("DELETE FROM notes WHERE key != 'unreturned'")

    def note(self, key: str) -> Any:
        with self._errors():
            row = self._db.execute("SELECT value FROM notes WHERE key = ?", (key,)).fetchone()
            return json.loads(row[0]) if row else None

    def typed_note(self, key: str, kind: type[T]) -> T | None:
        stored = self.note(key)
        with self.decoding(f"its {key} cannot be read"):
            return rebuild(kind, stored)

    def problem(self) -> Problem:
        table, base = self.note("problem"), self.typed_note("base", Path)
        with self.decoding("its problem cannot be read"):
            return Problem(public_table(table), base)

    def runs(self) -> list[Run]:
        with self._errors():
            rows, runs = self._db.execute(f"SELECT {_COLUMNS} FROM runs ORDER BY number"), list[Run]()
            while batch := rows.fetchmany(1000):
                with self.decoding("a run cannot be read"):
                    runs += (Run(*row) for row in rebuild(_ROWS, batch) or ())
            if runs and runs[-1].number != len(runs):
                raise sqlite3.DatabaseError("some runs are missing")
            if not all(0 <= moment < _FAR_FUTURE for run in runs for moment in (run.started, run.finished)):
                raise sqlite3.DatabaseError("a run has an impossible time")
            return runs

    def events(self) -> list[Event]:
        with self._errors():
            return [Event(*row) for row in self._db.execute("SELECT * FROM events ORDER BY rowid")]

    def trail(self) -> list[tuple[int, float, float]]:
        with self._errors():
            return self._db.execute("SELECT * FROM trail ORDER BY runs").fetchall()

    def counts(self) -> dict[str, int]:
        """The runs of each status, and the bench faults."""
        with self._errors():
            runs = dict(self._db.execute("SELECT status, count(*) FROM runs GROUP BY status"))
            (faults,) = self._db.execute("SELECT count(*) FROM events WHERE kind = 'fault'").fetchone()
        return {"ok": 0, "failed": 0, "pending": 0, "dropped": 0} | runs | {"faults": faults}

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        if self._has_written:
            with contextlib.suppress(sqlite3.Error):  # at rest it is one file, which opens on read-only media
                self._db.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE;")
        self._db.close()
        if self._lock:
            self._lock.release()

    @contextlib.contextmanager
    def decoding(self, complaint: str) -> Iterator[None]:
        """Whatever goes wrong in making sense of what is stored is damage."""
        try:
            yield
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise self._damaged(complaint) from error

    def _damaged(self, how: object) -> InputError:
        remedy = "it was left as it is: put back a copy, or start in a new folder"
        return InputError(f"{self._name}: is damaged ({how!s:.100}); {remedy}")

    def _save_notes(self, notes: dict[str, Any]) -> None:
        rows = [(key, json.dumps(value)) for key, value in notes.items()]
        self._db.executemany("INSERT OR REPLACE INTO notes VALUES (?, ?)", rows)

    def _is_new(self) -> bool:
        if not self._db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            return True
        if self._db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise InputError(f"{self._name}: is some other program's database; choose another folder")
        if (version := self._db.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
            raise InputError(f"{self._name}: has format {version}, from a newer labagent; upgrade labagent")
        if self.note("problem") is None and self._db.execute("SELECT 1 FROM runs").fetchone():
            raise sqlite3.DatabaseError("its problem is missing")
        return False

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        with self._errors():
            if not self._has_written:  # not before, so that a journal which proves damaged stays untouched
                self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
                self._has_written = True
            with self._db:
                yield

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        if self.closed:
            raise InputError(f"{self._name}: this study was closed, or a newer one took over its folder")
        try:
            yield
        except (sqlite3.DatabaseError, json.JSONDecodeError, UnicodeDecodeError) as error:
            trouble = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY")
            if getattr(error, "sqlite_errorname", "").startswith(trouble):
                remedy = "check that the disk has room and is writable, then run the same command again"
                raise StorageError(f"{self._name}: {error}; {remedy}") from None
            raise self._damaged(error) from None


def _row(run: Run) -> list[Any]:
    return [json.dumps(getattr(run, name)) if name in _JSON_FIELDS else getattr(run, name) for name in _RUN_FIELDS]
