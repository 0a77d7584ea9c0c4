"""A program outlives a labagent that is killed outright, and would disturb the next run if left alone."""

import hashlib
import logging
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from labagent.home import home
from labagent.process import kill_tree

GRACE_SECONDS = 10.0  # for an interrupted program to switch its rig off
START_JITTER = 1.0  # seconds; Linux derives start times from a boot time that wobbles
log = logging.getLogger(__name__)


class Orphanage:
    """Each program running in `folder` has an empty file, whose name identifies it and its labagent."""

    def __init__(self, folder: Path) -> None:
        self._prefix = hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]

    @contextmanager
    def watch(self) -> Iterator[Callable[[int], None]]:
        """Gives a function to call with the program's process id."""
        with ExitStack() as cleanup:

            def register(pid: int) -> None:
                with suppress(psutil.NoSuchProcess):
                    tag = home("programs") / f"{self._prefix}_{_stamp(os.getpid())}_{_stamp(pid)}"
                    tag.touch()
                    cleanup.callback(tag.unlink, missing_ok=True)

            yield register

    def end_orphans(self) -> None:
        for tag in home("programs").glob(f"{self._prefix}_*_*"):
            _, owner, program = tag.name.split("_")
            if _living(owner):
                continue
            if orphan := _living(program):
                log.warning("ending process %d, which an earlier campaign left running", orphan.pid)
                kill_tree(orphan.pid, GRACE_SECONDS)
                psutil.wait_procs([orphan], timeout=2)
            tag.unlink(missing_ok=True)


def _stamp(pid: int) -> str:
    """Process ids are reused, but not with the same start time."""
    return f"{pid}@{psutil.Process(pid).create_time():.2f}"


def _living(stamp: str) -> psutil.Process | None:
    pid, started = stamp.split("@")
    with suppress(psutil.Error):
        process = psutil.Process(int(pid))
        same = abs(process.create_time() - float(started)) <= START_JITTER
        if same and process.status() != psutil.STATUS_ZOMBIE:
            return process
    return None
