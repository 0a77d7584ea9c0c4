"""A campaign from start to end: its folder, its benches, its study, and the news of it."""

import contextlib
import logging
import platform
import shutil
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

from labagent import ledger, plugins
from labagent.devices import bench_tables, bindings
from labagent.driver import Device
from labagent.errors import InputError, Interrupted, LabagentError, RestoreFailed, StorageError
from labagent.journal import FILE_NAME, LOG_NAME, STOP_NAME, Event, Journal
from labagent.logs import logging_to
from labagent.plugins import Notice
from labagent.problem import Problem
from labagent.record import Record
from labagent.rehearsal import stock_differences
from labagent.result import Progress, Result
from labagent.resume import refuse, refuse_changes
from labagent.runner import Runner
from labagent.secrecy import changed_env, env_marks, public_device, public_text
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
    is_new = not folder.exists()
    if (folder / "report.html").exists() and not (folder / FILE_NAME).exists():
        raise InputError(f"{folder}: holds a report.html that is no campaign's; move it, or choose another folder")
    with contextlib.ExitStack() as stack:
        stations = stack.enter_context(stations_for(problem, part, folder, scheduler))
        study = stack.enter_context(Study(problem, folder))
        stack.enter_context(logging_to(folder / LOG_NAME))
        (folder / STOP_NAME).unlink(missing_ok=True)
        if study.journal.counts()["ok"]:
            _refuse_other_bindings(study)
        owes_restore = ledger.left_by(folder) or (scheduler and study.journal.note("unreturned"))
        if study.done and not owes_restore and not _is_another_part(study, part):
            return _finished_before(study, folder)
        told_before, session = study.schedule.told_runs, Session(stations)
        try:
            with _awake(), _answering_for(session, study) if scheduler else contextlib.nullcontext(), session:
                session.open()
                _begin(study, session)
                Runner(study, session).run(_Watch(study, folder, show))
        except LabagentError as error:
            if not isinstance(error, InputError) or study.schedule.told_runs > told_before:
                kind: Any = {Interrupted: "interrupted", RestoreFailed: "restore-failed"}.get(type(error), "failed")
                _end(study, Notice(kind, folder, str(error)))
            elif is_new and not study.schedule.issued_runs:  # a refusal leaves things as they were
                stack.close()
                shutil.rmtree(folder, ignore_errors=True)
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
            plugins.announce(Notice("restored", folder, "its restore is finished"))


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


def _finished_before(study: Study, folder: Path) -> Result:
    """A kill may have come between the last run and the news of it, or before the report was written."""
    log.info("%s is finished already, and its budget has no room for more", folder)
    result, marks = study.best(), [event for event in study.journal.events() if event.kind in ("start", "end")]
    if marks and marks[-1].kind == "start":
        _end(study, Notice("finished", folder, result.sentence()))
    else:
        study.close()
        try:
            log.info("the report is %s", plugins.find("reporter", "campaign")([Record.load(folder)], folder))
        except (LabagentError, OSError) as error:
            log.warning("there is no report: %s", error)
    return result


def _refuse_other_bindings(study: Study) -> None:
    """This takes no device, so it holds for a finished campaign too."""
    known = study.journal.typed_note("benches", dict[str, dict[str, Device]]) or {}
    stored = {bench: {name: device.bindings for name, device in devices.items()} for bench, devices in known.items()}
    benches = bench_tables(study.problem)
    marks = env_marks(stored) | _env_marks(study)  # the first folders of format 1 hold the values themselves
    refuse([f"{place}: has another value" for place in changed_env(benches, marks)], study.folder)
    for bench, tables in benches.items():
        if devices := stored.get(bench):
            before = {name: public_device(table) for name, table in devices.items()}
            after = {name: bindings(table) for name, table in tables.items()}
            refuse_changes({"devices": before}, {"devices": after}, study.folder)


def _env_marks(study: Study) -> dict[str, str]:
    return study.journal.typed_note("env_marks", dict[str, str]) or {}


def _is_another_part(study: Study, part: str | None) -> bool:
    return part is not None and all(found["part"] != part for found in (study.journal.note("found") or {}).values())


def _begin(study: Study, session: Session) -> None:
    findings = session.findings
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
        env_marks=_env_marks(study) | env_marks(bench_tables(study.problem)),
        campaign_text=public_text(Path(source).read_text(encoding="utf-8-sig")) if source else "",
        versions={name: metadata.version(name) for name in ("labagent", "numpy", "scipy")}
        | {"python": platform.python_version()},
    )
    for name, why in session.unreached.items():
        study.journal.save(event=Event(study.allowance.now(), "set-aside", name, message=why))
    told = study.schedule.told_runs
    doing = f"resuming after {told} runs" if told else "starting"
    log.info("%s in %s, on bench %s", doing, study.folder, ", ".join(findings))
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


@contextlib.contextmanager
def _answering_for(session: Session, study: Study) -> Iterator[None]:
    """A remote bench's ledger is on its own PC, so the journal says which benches may still be changed."""
    before = set(study.journal.note("unreturned") or ())
    study.journal.save(unreturned=sorted(before | session.stations.keys()))
    try:
        yield
    finally:
        changed = {name for name, handover in session.handovers.items() if handover.problems}
        with contextlib.suppress(StorageError):  # opening a bench finishes its earlier restore
            study.journal.save(unreturned=sorted(changed | (before - session.findings.keys())))
