"""A campaign from start to end: its folder, its benches, its study, and the news of it."""

import contextlib
import logging
import platform
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

from labagent import ledger, plugins
from labagent.bench import Findings
from labagent.devices import bench_tables, bindings
from labagent.errors import InputError, Interrupted, LabagentError, RestoreFailed, StorageError
from labagent.journal import FILE_NAME, LOG_NAME, STOP_NAME, Event, Journal
from labagent.plugins import Notice
from labagent.problem import Problem
from labagent.rehearsal import stock_differences
from labagent.result import Progress, Result
from labagent.resume import refuse_changes
from labagent.runner import Runner
from labagent.session import Session
from labagent.station import Station, local_stations
from labagent.study import Study
from labagent.throttle import Throttle

log = logging.getLogger(__name__)


def run_campaign(
    problem: Problem,
    folder: Path,
    part: str | None = None,
    scheduler: str | None = None,
    show: Callable[[Progress], None] = lambda progress: None,
) -> Result:
    """Run it, or resume it. The devices are back as they were by the time this returns or raises."""
    with contextlib.ExitStack() as stack:
        stations = stack.enter_context(stations_for(problem, part, folder, scheduler))
        study = stack.enter_context(Study(problem, folder))
        stack.enter_context(_logging_to(folder / LOG_NAME))
        (folder / STOP_NAME).unlink(missing_ok=True)
        if study.journal.counts()["ok"]:
            _refuse_other_bindings(study)
        if study.done and not ledger.left_by(folder) and not _is_another_part(study, part):
            log.info("%s is finished already, and its budget has no room for more", folder)
            return study.best()
        told_before = study.schedule.told_runs
        try:
            with _awake(), Session(stations) as session:
                session.open()
                _begin(study, session.findings)
                for name, why in session.unreached.items():
                    study.journal.save(event=Event(study.allowance.now(), "set-aside", name, message=why))
                Runner(study, session).run(_Watch(study, folder, show))
        except LabagentError as error:
            if isinstance(error, InputError) and study.schedule.told_runs == told_before:
                raise  # a refusal leaves the folder as it was
            kind: Any = {Interrupted: "interrupted", RestoreFailed: "restore-failed"}.get(type(error), "failed")
            _end(study, Notice(kind, folder, str(error)))
            raise
        result = study.best()
        _end(study, Notice("finished", folder, result.sentence()))
        return result


def note_restored(folder: Path) -> None:
    """Tell a crashed campaign's folder, if it is still there and sound, that its devices are back."""
    if (folder / FILE_NAME).exists():
        with contextlib.suppress(LabagentError):
            with contextlib.closing(Journal.for_writing(folder)) as journal:
                journal.save(event=Event(time.time(), "restored"))
            plugins.announce(Notice("restored", folder, "the devices were put back"))


def stations_for(
    problem: Problem, part: str | None, folder: Path | None, scheduler: str | None
) -> contextlib.AbstractContextManager[list[Station]]:
    if not scheduler:
        return contextlib.nullcontext(local_stations(problem, part, folder))
    remote: contextlib.AbstractContextManager[list[Station]] = plugins.find("executor", "dask")(
        problem, scheduler, part, folder
    )
    return remote


class _Watch:
    """What is done while the benches measure."""

    def __init__(self, study: Study, folder: Path, show: Callable[[Progress], None]) -> None:
        self._study, self._folder, self._show = study, folder, show
        self._display, self._news = Throttle(0.2), Throttle(30.0, first_after=30.0)
        self._shown = self._announced = -1

    def __call__(self) -> None:
        self._display.run(self._refresh)
        if self._study.schedule.told_runs != self._announced:
            self._news.run(self._announce)

    def _refresh(self) -> None:
        if (self._folder / STOP_NAME).exists():
            log.info("asked to stop: confirming the best setting so far")
            (self._folder / STOP_NAME).unlink()
            self._study.confirm()
        if self._study.schedule.told_runs != self._shown:
            self._shown = self._study.schedule.told_runs
            self._show(self._study.progress())

    def _announce(self) -> None:
        self._announced = self._study.schedule.told_runs
        plugins.announce(Notice("progress", self._folder, f"{self._announced} runs"))


def _refuse_other_bindings(study: Study) -> None:
    """This takes no device, so it holds for a finished campaign too."""
    known = study.journal.note("benches") or {}
    for bench, tables in bench_tables(study.problem).items():
        if devices := known.get(bench):
            before = {name: device["bindings"] for name, device in devices.items()}
            after = {name: bindings(table) for name, table in tables.items()}
            refuse_changes({"devices": before}, {"devices": after}, study.folder)


def _is_another_part(study: Study, part: str | None) -> bool:
    return part is not None and all(found["part"] != part for found in (study.journal.note("found") or {}).values())


def _begin(study: Study, findings: dict[str, Findings]) -> None:
    benches, found = study.journal.note("benches") or {}, study.journal.note("found") or {}
    for name, each in findings.items():
        builds = {device: details.identity.build for device, details in each.devices.items()}
        now = {"part": each.part, "stock": each.stock, "build": builds}
        if name in found and study.journal.counts()["ok"]:
            refuse_changes({f"bench {name}": found[name]}, {f"bench {name}": now}, study.folder)
        found[name] = now
        benches[name] = {device: asdict(details) for device, details in each.devices.items()}
        for difference in stock_differences(study.problem, each):
            log.warning("bench %s: %s; the device's value is taken as stock", name, difference)
    study.set_stock(next(iter(findings.values())).stock)
    source = study.problem.source
    study.journal.save(
        event=Event(study.allowance.now(), "start"),
        benches=benches,
        found=found,
        campaign_text=Path(source).read_text(encoding="utf-8-sig") if source else "",
        versions={name: metadata.version(name) for name in ("labagent", "numpy", "scipy")}
        | {"python": platform.python_version()},
    )
    told = study.schedule.told_runs
    log.info(
        "%s in %s, on bench %s",
        f"resuming after {told} runs" if told else "starting",
        study.folder,
        ", ".join(findings),
    )
    budget = study.problem.budget
    if not (budget.runs or budget.time or budget.until):
        log.info("there is no budget: end the campaign with `labagent stop %s`", study.folder)


def _end(study: Study, notice: Notice) -> None:
    log.debug("%s: %s", notice.kind, notice.message)
    with contextlib.suppress(StorageError):  # a full disk must not hide how the devices were left
        study.journal.save(event=Event(study.allowance.now(), "end", message=f"{notice.kind}: {notice.message}"))
    with contextlib.suppress(StorageError):
        study.close()
    plugins.announce(notice)


@contextlib.contextmanager
def _awake() -> Iterator[None]:
    """Keep the PC from sleeping, where it offers a way."""
    from wakepy import keep

    with keep.running(on_fail="pass"):
        yield


class _LogFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is reported once, by the journal."""


@contextlib.contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    handler, root = _LogFile(path, encoding="utf-8", delay=False), logging.getLogger()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    handler.addFilter(lambda record: record.name.startswith("labagent"))  # other libraries may log secrets
    logging.getLogger("labagent").setLevel(logging.DEBUG)
    root.addHandler(handler)
    try:
        yield
    finally:
        root.removeHandler(handler)
        with contextlib.suppress(OSError):
            handler.close()
