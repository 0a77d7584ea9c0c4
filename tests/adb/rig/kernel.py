"""A sysfs that answers as drivers do, over a folder of plain files: it clamps, rounds and refuses, and
governors come and go with their tunables. For Debian's python3: kernel.py FOLDER MOUNT LOG.
"""

import errno
import os
import shutil
import sys
from pathlib import Path

import fusepy

FOLDER, MOUNT, LOG = map(Path, sys.argv[1:])
BWMON_RANGES = {"io_percent": (1, 400), "up_scale": (0, 500), "hyst_length": (0, 90)}
GOVERNOR_DEFAULTS = {
    "schedutil": {"up_rate_limit_us": 1000, "down_rate_limit_us": 1000, "hispeed_freq": 0, "pl": 0},
    "walt": {"hispeed_load": 90},
}


def refuse(code=errno.EINVAL):
    raise fusepy.FuseOSError(code)


def number(node):
    return int(node.read_text())


def accept(node, text):
    """What the node reads as after this write."""
    folder, name = node.parent, node.name
    if name in BWMON_RANGES:
        low, high = BWMON_RANGES[name]
        return min(max(int(text), low), high)
    if name == "timer_rate":
        return -(-int(text) // 10_000) * 10_000
    if name == "sample_ms" and (folder / "window_ms").exists() and int(text) > number(folder / "window_ms"):
        refuse()
    if name in ("scaling_min_freq", "scaling_max_freq"):
        return limit(folder, name, int(text))
    if name == "scaling_governor":
        change_governor(folder, node.read_text().strip(), text)
    if name == "scaling_setspeed" and (folder / "scaling_governor").read_text().strip() != "userspace":
        refuse()
    return text


def limit(folder, name, khz):
    table = [int(word) for word in (folder / "scaling_available_frequencies").read_text().split()]
    if name == "scaling_min_freq":
        if khz > number(folder / "scaling_max_freq"):
            refuse()
        return min([entry for entry in table if entry >= khz], default=table[-1])
    if khz < number(folder / "scaling_min_freq"):
        refuse()
    return max([entry for entry in table if entry <= khz], default=table[0])


def change_governor(folder, old, new):
    if new not in (folder / "scaling_available_governors").read_text().split():
        refuse()
    if new != old:
        if old == "walt":  # unlike schedutil here, it keeps its tunables for its return
            GOVERNOR_DEFAULTS[old] = {node.name: number(node) for node in (folder / old).iterdir()}
        shutil.rmtree(folder / old, ignore_errors=True)
        for name, default in GOVERNOR_DEFAULTS.get(new, {}).items():
            (folder / new).mkdir(exist_ok=True)
            (folder / new / name).write_text(f"{default}\n")
        speed = (folder / "cpuinfo_min_freq").read_text() if new == "userspace" else "<unsupported>\n"
        (folder / "scaling_setspeed").write_text(speed)


class Sysfs(fusepy.Operations):
    def getattr(self, path, handle=None):
        status = os.lstat(FOLDER / path[1:])
        return {key: getattr(status, key) for key in ("st_mode", "st_nlink", "st_size")}

    def readdir(self, path, handle):
        return [".", "..", *(entry.name for entry in (FOLDER / path[1:]).iterdir())]

    def readlink(self, path):
        return str((FOLDER / path[1:]).readlink())

    def open(self, path, flags):
        """Sysfs holds even root to a node's mode."""
        needed = 0o200 if flags & os.O_WRONLY else 0o400
        return 0 if (FOLDER / path[1:]).stat().st_mode & needed else refuse(errno.EACCES)

    def truncate(self, path, length, handle=None):
        return 0

    def read(self, path, size, offset, handle):
        node = FOLDER / path[1:]
        return refuse(errno.EBUSY) if (node.parent / "offline").exists() else node.read_bytes()[offset:][:size]

    def write(self, path, data, offset, handle):
        node, text, outcome = FOLDER / path[1:], data.decode().strip(), "refused"
        try:
            node.write_text(f"{accept(node, text)}\n")
            outcome = "ok"
        finally:
            with LOG.open("a") as log:
                print(outcome, node.name, text, file=log)
        return len(data)


fusepy.FUSE(Sysfs(), str(MOUNT), foreground=True, nothreads=True, direct_io=True, attr_timeout=0, entry_timeout=0)
