"""A campaign folder, read. It holds no lock, so it is safe while the campaign runs."""

from dataclasses import dataclass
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
from labagent.schema import rebuild
from labagent.space import Setting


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
    versions: dict[str, str]
    runs: list[Run]
    events: list[Event]
    trail: list[tuple[int, float, float]]
    """The best objective so far, as it was estimated after so many runs and seconds."""
    state: Literal["running", "finished", "stopped"]

    @classmethod
    def load(cls, folder: str | PathLike[str], *, with_runs: bool = True) -> Self:
        running = is_held(Path(folder, LOCK_NAME))
        journal = Journal.for_reading(Path(folder))
        try:
            note = journal.note
            progress = rebuild(Progress, note("progress")) or Progress(
                "search", 0, 0.0, None, Result(why="no runs yet")
            )
            return cls(
                folder=Path(folder),
                problem=Problem(note("problem"), Path(note("base") or folder)),
                stock=note("stock"),
                progress=progress,
                counts=journal.counts(),
                benches=rebuild(dict[str, dict[str, Device]], note("benches")) or {},
                campaign_text=note("campaign_text") or "",
                versions=note("versions") or {},
                runs=journal.runs() if with_runs else [],
                events=journal.events() if with_runs else [],
                trail=journal.trail() if with_runs else [],
                state="running" if running else "finished" if progress.phase == "done" else "stopped",
            )
        finally:
            journal.close()

    @property
    def result(self) -> Result:
        """The final answer, or else the best so far."""
        return self.progress.result

    @property
    def not_put_back(self) -> list[str]:
        """The devices that a crash or a failed restore left changed, as far as this user's ledger knows."""
        return [] if self.state == "running" else [entry.name for entry in self.ledger_entries()]

    def ledger_entries(self) -> list[ledger.Entry]:
        devices = [device.identity for bench in self.benches.values() for device in bench.values()]
        return ledger.left_by(self.folder, devices)

    @cached_property
    def metric_names(self) -> list[str]:
        return list(dict.fromkeys(name for run in self.runs for name in run.metrics))
