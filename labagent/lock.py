"""One writer for a folder or a device. The OS releases the lock when its holder dies."""

import contextlib
import os
import socket
import time
from pathlib import Path

from filelock import FileLock, Timeout

from labagent.errors import InputError


class Lock:
    def __init__(self, path: Path, subject: str, purpose: str = "") -> None:
        self._lock = FileLock(path, thread_local=False)
        holder = path.with_suffix(".holder")  # a file of its own: Windows lets nobody read a locked one
        try:
            self._lock.acquire(timeout=0.2)
        except Timeout:
            who = holder.read_text(encoding="utf-8") if holder.exists() else "another process"
            raise InputError(f"{subject} is in use by {who}; wait for it to end, or stop it") from None
        with contextlib.suppress(OSError):  # a full disk must not stand in the way of a restore
            since = time.strftime("%Y-%m-%d %H:%M:%S")
            who = f"process {os.getpid()} on {socket.gethostname()} since {since} {purpose}"
            holder.write_text(who.strip(), encoding="utf-8")

    def release(self) -> None:
        self._lock.release()


def is_held(path: Path) -> bool:
    with contextlib.suppress(OSError):  # nobody writes to a read-only folder
        try:
            if path.exists():
                FileLock(path).acquire(timeout=0).lock.release()
        except Timeout:
            return True
    return False
