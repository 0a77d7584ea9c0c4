"""Keeping report.html up to date as a campaign goes."""

import logging
import subprocess
import sys
from pathlib import Path

from labagent.errors import InputError
from labagent.plugins import Notice

LONGEST_WAIT = 30.0
log = logging.getLogger("labagent.report")
_refreshes: dict[Path, "subprocess.Popen[bytes]"] = {}


def hear(notice: Notice) -> None:
    if notice.kind == "progress":
        _refresh(notice.folder)
    else:
        _write_ending(notice)


def _refresh(folder: Path) -> None:
    """In a process of its own, so that the benches never wait for it and the campaign's memory stays flat."""
    if last := _refreshes.get(folder):
        if last.poll() is None:
            return
        if last.returncode > 0:
            log.warning("the report could not be refreshed; `labagent report %s` says why", folder)
    command = [sys.executable, "-P", "-m", "labagent", "report", "--", str(folder)]
    quiet = subprocess.DEVNULL
    _refreshes[folder] = subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)


def _write_ending(notice: Notice) -> None:
    from labagent.record import Record
    from labagent_report.campaign import report
    from labagent_report.campaign.state import with_ending

    if last := _refreshes.pop(notice.folder, None):  # its page must not land on top of this one
        try:
            last.wait(LONGEST_WAIT)
        except subprocess.TimeoutExpired:
            last.kill()
            last.wait()
    try:
        log.info("the report is %s", report([with_ending(Record.load(notice.folder), notice)], notice.folder))
    except InputError as error:
        log.warning("there is no report: %s", error)
