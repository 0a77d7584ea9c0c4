"""A campaign folder, read. It holds no lock, so it is safe while the campaign runs."""

import contextlib
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Literal, Self

from labagent import ledger
from labagent.driver import Device
from labagent.journal import LOCK_NAME, Event, Journal
from labagent.lock import is_held
from labagent.problem import Problem
from labagent.result import Progress, Result
from labagent.run import Run
from labagent.secrecy import public_text
from labagent.space import Setting

_NOT_BEGUN = Progress("search", 0, 0.0, None, Result(why="no runs yet"))


@dataclass(frozen=True)
class Record:
    folder: Path
    problem: Problem
    stock: Setting | None
    """Empty if stock is no point of the space; None if there is no stock."""
    progress: Progress
    counts: dict[str, int]
    """Runs that are ok, failed, pending and dropped, and bench faults."""
    benches: dict[str, dict[str, Device]]
    """Each bench's devices, as last found. Empty for a study that was driven from Python."""
    campaign_text: str
    """Empty if there was no file, or if it mentions `env`. The problem and the bindings hold no `env` value either."""
    versions: dict[str, str]
    runs: list[Run]
    events: list[Event]
    trail: list[tuple[int, float, float]]
    """The best objective so far, as it was estimated after so many runs and seconds."""
    state: Literal["running", "finished", "stopped"]
    unreturned: list[str] = field(default_factory=list)
    """Benches on other PCs, whose ledgers cannot be seen from here, that were not heard to be put back."""

    @classmethod
    def load(cls, folder: str | PathLike[str], *, with_runs: bool = True) -> Self:
        running = is_held(Path(folder, LOCK_NAME))
        with contextlib.closing(Journal.for_reading(Path(folder))) as journal:
            progress = journal.typed_note("progress", Progress) or _NOT_BEGUN
            return cls(
                folder=Path(folder),
                problem=journal.problem(),
                stock=journal.typed_note("stock", Setting),
                progress=progress,
                counts=journal.counts(),
                benches=journal.typed_note("benches", dict[str, dict[str, Device]]) or {},
                campaign_text=public_text(journal.typed_note("campaign_text", str) or ""),
                versions=journal.typed_note("versions", dict[str, str]) or {},
                runs=journal.runs() if with_runs else [],
                events=journal.events() if with_runs else [],
                trail=journal.trail() if with_runs else [],
                state="running" if running else "finished" if progress.phase == "done" else "stopped",
                unreturned=journal.typed_note("unreturned", list[str]) or [],
            )

    @property
    def result(self) -> Result:
        """The final answer, or else the best so far."""
        return self.progress.result

    @property
    def not_put_back(self) -> list[str]:
        """The devices that a crash or a failed restore left changed, as far as can be known here."""
        remote = [f"bench {name} (on its worker's PC)" for name in self.unreturned]
        return [] if self.state == "running" else [entry.name for entry in self.ledger_entries()] + remote

    def ledger_entries(self) -> list[ledger.Entry]:
        devices = [device.identity for bench in self.benches.values() for device in bench.values()]
        return ledger.left_by(self.folder, devices)

    @cached_property
    def metric_names(self) -> list[str]:
        return list(dict.fromkeys(name for run in self.runs for name in run.metrics))
