"""The commands that touch devices."""

import contextlib
import logging
from pathlib import Path
from typing import Annotated

import typer

from labagent.cli.places import File, as_folder, folder_of
from labagent.errors import BenchFault, InputError, Interrupted, RestoreFailed

NO_SETTING_MET_THE_LIMITS = 3
Part = Annotated[str | None, typer.Option(metavar="ID", help="The part on the bench.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Use the benches of a Dask scheduler's workers.")
]
log = logging.getLogger(__name__)


def run(
    file: File,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The campaign folder; by default NAME.campaign beside FILE."),
    ] = None,
    part: Part = None,
    scheduler: Scheduler = None,
) -> None:
    """Run a campaign, or resume it."""
    from labagent.campaign import run_campaign
    from labagent.cli.display import progress_display, result_text
    from labagent.problem import Problem

    problem = Problem.load(file)
    try:
        with progress_display(problem) as show:
            result = run_campaign(problem, out or folder_of(file), part, scheduler, show)
    except Interrupted:
        raise Interrupted("interrupted; what labagent wrote is undone, and the same command resumes") from None
    print(result_text(problem, result))
    if result.verdict == "infeasible":
        raise typer.Exit(NO_SETTING_MET_THE_LIMITS)


def check(
    file: File,
    part: Part = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print what would be sent, and touch nothing.")] = False,
    scheduler: Scheduler = None,
) -> None:
    """Validate a campaign file, rehearse it and estimate its time."""
    from labagent import rehearsal
    from labagent.campaign import stations_for
    from labagent.cli.display import rehearsal_text
    from labagent.study import Study

    problem = Study(file).problem  # which also validates the optimizer
    if dry_run:
        for bench, devices in rehearsal.dry_run(problem, part).items():
            for device, lines in devices.items():
                print(f"{device} on bench {bench}:", *(lines or ["(its driver does not say)"]), sep="\n  ")
        return
    with stations_for(problem, part, None, scheduler) as stations:
        print(rehearsal_text(problem, rehearsal.rehearse(problem, stations)))


def verify(
    file: File,
    setting: Annotated[
        str | None, typer.Option(metavar="DIR_OR_JSON", help="A campaign folder, or JSON of the knobs to change.")
    ] = None,
    part: Part = None,
    scheduler: Scheduler = None,
) -> None:
    """Confirm a setting against stock, or measure the bench's noise."""
    from labagent import verify as verifying
    from labagent.campaign import stations_for
    from labagent.cli.display import noise_text, result_text
    from labagent.problem import Problem

    problem = Problem.load(file)
    knobs = None if setting is None else verifying.read_setting(setting, problem)
    with stations_for(problem, part, None, scheduler) as stations:
        study = verifying.verify(problem, stations, knobs)
    if study.best().verdict == "unconfirmed":
        raise BenchFault(study.best().why)
    print(noise_text(study) if knobs is None else result_text(problem, study.best()))
    confirmation = study.schedule.confirmation
    if knobs is not None and confirmation and any(attempt.objection() for attempt in confirmation.attempts):
        raise typer.Exit(NO_SETTING_MET_THE_LIMITS)


def restore(
    campaign: Annotated[
        Path | None,
        typer.Argument(metavar="[DIR]", help="A campaign's folder or file; by default, every campaign."),
    ] = None,
) -> None:
    """Put the devices back after a crash, without resuming."""
    from labagent import ledger
    from labagent.campaign import note_restored
    from labagent.record import Record
    from labagent.restore import finish_restores
    from labagent.session import on_signals

    entries, remote = ledger.left_by(campaign) if campaign else ledger.entries(), list[str]()
    if campaign:
        with contextlib.suppress(InputError):
            record = Record.load(as_folder(campaign), with_runs=False)
            entries, remote = entries or record.ledger_entries(), record.unreturned
    if campaign and not entries and not campaign.exists():
        raise InputError(f"{campaign}: there is no such campaign folder or file")
    with on_signals(lambda: None):
        handover = finish_restores(entries)
    elsewhere = "its ledger is on its worker's PC; restore it there, or resume with --scheduler, which makes sure"
    if problems := handover.problems + [f"bench {name}: {elsewhere}" for name in remote]:
        raise RestoreFailed(problems)
    done = [f"finished the restore of {entry.name} ({entry.identity.id})" for entry in entries]
    print(*(done or ["nothing to put back"]), *handover.lines, sep="\n")
    for folder in {entry.folder for entry in entries if entry.folder}:
        note_restored(Path(folder))
    for other in ledger.entries():
        log.warning("%s is in use or left changed by %s", other.identity.id, other.folder or other.file)
