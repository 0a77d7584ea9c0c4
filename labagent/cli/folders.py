"""The commands that read a campaign folder. All are safe while it runs."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from labagent.cli.places import Folder, as_folder
from labagent.errors import InputError


def status(folder: Folder, as_json: Annotated[bool, typer.Option("--json", help="As JSON.")] = False) -> None:
    """Show a campaign's progress and its best setting so far."""
    import dataclasses
    import json

    from labagent.cli.display import progress_line, result_text
    from labagent.record import Record

    record = Record.load(folder, with_runs=False)
    counts = record.counts
    progress = dataclasses.replace(record.progress, runs=counts["ok"] + counts["failed"] + counts["dropped"])
    state, changed = record.state, record.not_put_back
    if as_json:
        facts = {
            "state": state,
            "budget": record.problem.table.get("budget", {}),
            "counts": counts,
            "to_restore": changed,
        }
        print(json.dumps(facts | dataclasses.asdict(progress), indent=2))
        return
    print(f"{state}; {progress_line(record.problem, progress)}")
    print(f"{counts['ok']} good runs, {counts['failed']} failed, {counts['faults']} bench faults")
    if changed:
        print(f"NOT PUT BACK: {', '.join(changed)}; resume the campaign, or run `labagent restore {folder}`")
    print(result_text(record.problem, record.result))


def stop(folder: Folder) -> None:
    """End a running campaign's search, and confirm its best setting."""
    from labagent.journal import LOCK_NAME, STOP_NAME
    from labagent.lock import is_held

    if not is_held(folder / LOCK_NAME):
        raise InputError(f"{folder}: no campaign is running there")
    (folder / STOP_NAME).touch()
    print(f"asked the campaign in {folder} to confirm its best setting and finish")


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Several are compared.")],
) -> None:
    """Write report.html, which says whether to ship the setting."""
    from labagent import plugins
    from labagent.record import Record

    records = [Record.load(as_folder(folder)) for folder in folders]
    print(plugins.find("reporter", "campaign")(records, records[0].folder))


def export(
    folder: Folder,
    form: Annotated[
        str, typer.Option("--format", metavar="F", help="csv (the runs), json (the result), sh or init-rc.")
    ] = "csv",
    force: Annotated[bool, typer.Option("--force", help="Give a setting to ship even if it is not confirmed.")] = False,
) -> None:
    """Print a campaign's runs or its result."""
    from labagent.export import export as as_text
    from labagent.record import Record

    form = form.lower()
    text = as_text(Record.load(folder, with_runs=form != "json"), form, force)
    sys.stdout.buffer.write(text.encode())  # as bytes: a phone's shell takes no Windows line ends
