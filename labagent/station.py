"""A bench as the runner sees it: calls that return futures, whether it is on this PC or another."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

from labagent.bench import Bench, Findings, Job, Outcome
from labagent.devices import bench_tables
from labagent.errors import InputError
from labagent.problem import Problem
from labagent.restore import Handover
from labagent.schema import within


class Station(Protocol):
    """Each call is the `Bench` method of that name. A station takes its calls one at a time, in order."""

    name: str

    def open(self) -> Future[Findings]: ...

    def measure(self, job: Job) -> Future[Outcome]: ...

    def interrupt(self) -> None:
        """Returns at once."""

    def close(self) -> Future[Handover]: ...


class BenchLike(Protocol):
    """A `Bench`, or a proxy for one on another PC."""

    name: str

    def open(self) -> Findings: ...

    def measure(self, job: Job) -> Outcome: ...

    def interrupt(self) -> None: ...

    def close(self) -> Handover: ...


class LocalStation:
    def __init__(self, bench: BenchLike) -> None:
        self.name, self._bench = bench.name, bench
        self._thread = ThreadPoolExecutor(1, thread_name_prefix=f"bench {bench.name}")

    def open(self) -> Future[Findings]:
        return self._thread.submit(self._bench.open)

    def measure(self, job: Job) -> Future[Outcome]:
        return self._thread.submit(self._bench.measure, job)

    def interrupt(self) -> None:
        self._bench.interrupt()

    def close(self) -> Future[Handover]:
        closing = self._thread.submit(self._bench.close)
        self._thread.shutdown(wait=False)
        return closing


def bench_names(problem: Problem, part: str | None = None) -> list[str]:
    with within(problem.source):
        names = list(bench_tables(problem))
    if part and len(names) > 1:
        raise InputError("--part names one part, but the campaign has several benches; leave it out")
    return names


def local_stations(problem: Problem, part: str | None = None, folder: Path | None = None) -> list[Station]:
    return [LocalStation(Bench(problem, name, part, folder)) for name in bench_names(problem, part)]
