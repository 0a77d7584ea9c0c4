"""One coordinator's hold on one bench of this PC. It lasts only while its lease is renewed."""

import hashlib
import logging
import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

from labagent import ledger
from labagent.bench import Bench, Findings, Job, Outcome
from labagent.errors import BenchFault, InputError, Interrupted, LabagentError, RestoreFailed, Unsafe
from labagent.home import home
from labagent.problem import Problem
from labagent.restore import Handover, finish_restores

log = logging.getLogger("labagent.dask")
T = TypeVar("T")


class Lost(BenchFault):
    """The coordinator and a bench's worker are out of touch."""

    def __init__(self, message: str) -> None:
        super().__init__(message, blameless=True)


@dataclass(frozen=True)
class Campaign:
    """What a worker needs to build a bench. Paths travel as text, since the PCs' systems may differ."""

    table: dict[str, Any]
    source: str
    base: str
    folder: str | None
    part: str | None

    @classmethod
    def of(cls, problem: Problem, part: str | None, folder: Path | None) -> Self:
        return cls(problem.table, problem.source, str(problem.base), str(folder.resolve()) if folder else None, part)

    def bench(self, name: str, files: Path | None) -> Bench:
        """The coordinator's folders serve where this PC has them too."""
        base = files or (Path(self.base) if Path(self.base).is_dir() else Path.cwd())
        folder = Path(self.folder) if self.folder else None
        if folder and not folder.is_dir():
            folder = home(f"campaigns/{hashlib.sha256(str(folder).encode()).hexdigest()[:12]}")
        return Bench(Problem(self.table, base, self.source), name, self.part, folder)


@dataclass(frozen=True)
class Lease:
    bench: str
    holder: str
    token: str
    """New each time that the bench is opened."""
    seconds: float


class Tenancy:
    def __init__(self, lease: Lease, files: Path | None, before: "Tenancy | None") -> None:
        """Nothing begins until the tenancy `before` has put the devices back."""
        self.lease, self._files = lease, files
        self.ending: Future[Handover] | None = None
        self._ended_because = ""
        self._bench: Bench | None = None
        self._interrupted = False
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=f"bench {lease.bench}")
        self._tripped: Unsafe | None = None
        if before:
            self._thread.submit(self._follow, before)
        self._guard = threading.Lock()
        self._last: tuple[Hashable, Future[Any]] | None = None
        self.renew(interrupted=False)

    def renew(self, interrupted: bool) -> None:
        self.expires = time.monotonic() + self.lease.seconds
        if interrupted:
            self._interrupt()

    def open(self, campaign: Campaign) -> Findings:
        return self._once("open", lambda: self._open(campaign))

    def measure(self, job: Job) -> Outcome:
        assert self._bench
        bench = self._bench
        return self._once((job.run.number, job.run.attempt), lambda: bench.measure(job))

    def close(self) -> Handover:
        return self.end("the campaign is done with it").result()

    def end(self, why: str) -> Future[Handover]:
        """Stop the run in progress, and put the devices back."""
        with self._guard:
            if not self.ending:
                log.info("bench %s is being put back: %s", self.lease.bench, why)
                self._ended_because = why
                self._interrupt()
                self.ending = self._thread.submit(self._close)
                self._thread.shutdown(wait=False)
            return self.ending

    def _once(self, key: Hashable, call: Callable[[], T]) -> T:
        """Dask runs a task again if it loses the result: that gets the first answer, and touches no device."""
        with self._guard:
            if self.ending:
                raise self._lost()
            if not self._last or self._last[0] != key:
                self._last = key, self._thread.submit(call)
            answer: Future[T] = self._last[1]
        if isinstance(answer.exception(), Interrupted) and self._ended_because:
            raise self._lost()
        return answer.result()

    def _lost(self) -> Lost:
        return Lost(f"its worker let go of it: {self._ended_because}")

    def _follow(self, before: "Tenancy") -> None:
        """News of a tripped guard may have been lost with the link; its campaign must not power the bench again."""
        assert before.ending
        wait([before.ending])
        error = before._last[1].exception() if before._last else before._tripped
        if isinstance(error, Unsafe) and before.lease.holder == self.lease.holder:
            self._tripped = error

    def _open(self, campaign: Campaign) -> Findings:
        if self._tripped:
            raise self._tripped
        log.info("bench %s is opened by %s", self.lease.bench, self.lease.holder)
        self._bench = campaign.bench(self.lease.bench, self._files)
        if self._interrupted:
            self._bench.interrupt()
        return self._bench.open()

    def _interrupt(self) -> None:
        self._interrupted = True
        if self._bench:
            self._bench.interrupt()

    def _close(self) -> Handover:
        handover = self._bench.close() if self._bench else Handover()
        if not handover.problems:  # a bench that never opened has not finished what a crash left undone
            older = put_back_leftovers(self.lease.bench)
            handover = older if older.problems else Handover([], handover.lines + older.lines)
        report(self.lease.bench, handover)
        return handover


def put_back_leftovers(bench: str) -> Handover:
    """Finish the restores that this PC's ledger shows for the bench."""
    try:
        entries = [entry for entry in ledger.entries() if entry.bench == bench and _is_free(entry)]
        for entry in entries:
            log.warning("bench %s: putting back %s, which a crash left changed", bench, entry.name)
        return finish_restores(entries)
    except LabagentError as error:
        return Handover([str(error)])


def report(bench: str, handover: Handover) -> None:
    if handover.problems:
        log.error("bench %s: %s", bench, RestoreFailed(handover.problems))
    else:
        log.info("bench %s has nothing left to put back%s", bench, "".join(f"; {line}" for line in handover.lines))


def _is_free(entry: ledger.Entry) -> bool:
    """A campaign that runs on this PC alone may have a bench of the same name."""
    try:
        if lock := ledger.lock_device(entry.identity, entry.name, "to put it back"):
            lock.release()
    except InputError:
        return False
    return True
