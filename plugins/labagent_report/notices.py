"""Keeping report.html up to date as a campaign goes."""

import contextlib
import logging
import subprocess
import sys
from pathlib import Path

import psutil

from labagent.errors import InputError
from labagent.plugins import Notice
from labagent.process import kill_tree

LOW_PRIORITY = getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10)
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
    with contextlib.suppress(psutil.Error):  # a program that is being timed may share this PC
        psutil.Process(_refreshes[folder].pid).nice(LOW_PRIORITY)


def _write_ending(notice: Notice) -> None:
    from labagent.record import Record
    from labagent_report.campaign import report
    from labagent_report.campaign.state import with_ending
    from labagent_report.page import REPORT_NAME

    if (last := _refreshes.pop(notice.folder, None)) and last.poll() is None:
        kill_tree(last.pid)  # its page must not land on top of this one
        last.wait()
        for draft in notice.folder.glob(f".{REPORT_NAME}.*"):
            draft.unlink(missing_ok=True)
    try:
        log.info("the report is %s", report([with_ending(Record.load(notice.folder), notice)], notice.folder))
    except InputError as error:
        log.warning("there is no report: %s", error)
