"""Running a program for a driver: under a deadline, interruptible, and leaving nothing behind."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

import psutil

from labagent.clock import Clock
from labagent.driver import TICK_SECONDS
from labagent.errors import BenchFault, Unsafe

MAX_OUTPUT_BYTES = 256_000_000


def run_process(
    clock: Clock,
    command: Sequence[str],
    timeout: float,
    *,
    stdin: str = "",
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    grace: float = 0.0,
    on_start: Callable[[int], None] = lambda pid: None,
    while_waiting: Callable[[], None] = lambda: None,
) -> subprocess.CompletedProcess[str]:
    """Raises BenchFault at the deadline and the clock's alarm when there is one, after killing the process tree.

    A program that cannot be started raises OSError. `while_waiting` is called every TICK_SECONDS.
    """
    # Files, not pipes: a child left in the background would hold a pipe open for ever.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        given.write(stdin.encode())
        given.seek(0)
        process = subprocess.Popen(
            command, stdin=given, stdout=out, stderr=err, cwd=cwd, env=env, start_new_session=True
        )
        waiter = threading.Thread(target=process.wait, daemon=True)  # Popen.wait(timeout) would poll
        waiter.start()
        deadline = time.monotonic() + timeout
        try:
            on_start(process.pid)
            while waiter.is_alive():
                waiter.join(min(TICK_SECONDS, timeout))
                if sum(os.fstat(file.fileno()).st_size for file in (out, err)) > MAX_OUTPUT_BYTES:
                    raise BenchFault(f"{command[0]} printed more than {MAX_OUTPUT_BYTES:,} bytes")
                if waiter.is_alive():
                    if time.monotonic() > deadline:
                        raise BenchFault(f"{command[0]} did not finish within {timeout:g} s{ending(_text(err))}")
                    clock.sleep(0)
                    while_waiting()
        except BaseException as error:
            kill_tree(process.pid, 0.0 if isinstance(error, Unsafe) else grace)
            waiter.join()
            raise
        return subprocess.CompletedProcess(command, process.returncode, _text(out), _text(err))


def kill_tree(pid: int, grace: float = 0.0) -> None:
    """Kill a process that `run_process` started, and all that it started in turn.

    With a `grace`, they first get a Ctrl-C and that long to clean up; Windows has no such signal to send them.
    """
    members = []
    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        members = [root, *root.children(recursive=True)]
    if grace and sys.platform != "win32":
        _to_each(members, lambda member: member.send_signal(signal.SIGINT))
        psutil.wait_procs(members, grace)
    _to_each(members, psutil.Process.kill)
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)  # orphans have left the tree, but not the group


def ending(output: str) -> str:
    """A program's last words, to end a message with."""
    words = " ".join(output[-500:].split())
    return f": {words}" if words else ""


def _to_each(members: list[psutil.Process], act: Callable[[psutil.Process], None]) -> None:
    for member in members:
        with contextlib.suppress(psutil.Error):
            act(member)


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")
