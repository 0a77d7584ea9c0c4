"""A phone for tests: the real adb client, server and adbd, with mksh and toybox, on a tree of files.

adbd is an open root shell. It runs in network, mount and process namespaces of its own with vsock blocked,
and so do the server and every client.
"""

import contextlib
import functools
import os
import shutil
import subprocess
import time
import uuid
from pathlib import Path

import psutil

from tests.adb.rig import trees

HERE = Path(__file__).parent
SERIAL = "127.0.0.1:5555"
SYSTEM_PYTHON = "/usr/bin/python3"
TOYBOX_TOOLS = "cat cp dirname find grep ls mkdir mv rm setsid sleep"
ANDROID_TOOLS = "am dumpsys getprop input setprop settings start stop su wm"
CLIENT = """#!/bin/sh
echo "$*" >>{folder}/calls
[ ! -e {folder}/intercept ] || . {folder}/intercept
exec {enter} /usr/bin/adb "$@"
"""


@functools.cache
def why_unavailable():
    for program in ("/usr/bin/adb", "/usr/sbin/adbd", "mksh", "toybox", "ip", "unshare", SYSTEM_PYTHON):
        if not shutil.which(program):
            return f"{program} is not installed; run .ci/install-adb"
    if subprocess.run([SYSTEM_PYTHON, "-c", "import seccomp, fusepy"], capture_output=True).returncode:
        return "python3-seccomp or python3-fusepy is not installed; run .ci/install-adb"
    if subprocess.run(["unshare", "-nmpf", "--mount-proc", "true"], capture_output=True).returncode:
        return "namespaces cannot be made here; run as root"
    return None


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


class Phone:
    """`tree` maps the phone's paths to their text, or to a Path for a link.

    A `strict` phone has the sysfs of kernel.py. `su` is "magisk", "aosp" or "none" for an adbd that is not root.
    """

    def __init__(self, folder, tree, *, strict=False, su=None, android=True):
        self.folder, self.root, self.tree = folder, folder / "phone", tree
        self._lay_out(android)
        for path, content in tree.items():
            self[path] = content
        if strict:
            (folder / "strict").touch()
        if su:
            (folder / "unrooted").touch()
            self["/state/su"] = su
        sandbox = [SYSTEM_PYTHON, HERE / "novsock.py", "unshare", "-nmpf", "--mount-proc", "--kill-child"]
        with (folder / "rig.log").open("w") as log:
            # The rig ends with this process, however that ends.
            command = ["setpriv", "--pdeathsig", "KILL", *sandbox, "sh", HERE / "lab.sh"]
            self.process = psutil.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.lab = wait_for(self.process.children)[0]
        # With a numeric host, a client never starts a server of its own.
        environment = f"env HOME={folder} ADB_MDNS=0 ADB_SERVER_SOCKET=tcp:127.0.0.1:5037"
        self.enter = f"nsenter -t {self.lab.pid} -n -m -p {environment}"
        self.client = folder / "bin/adb"
        self.client.write_text(CLIENT.format(folder=folder, enter=self.enter))
        self.client.chmod(0o755)
        self.power_on()

    def __getitem__(self, path):
        return self.path(path).read_text().strip()

    def __setitem__(self, path, content):
        file = self.path(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            file.unlink(missing_ok=True)
            file.symlink_to(os.path.relpath(self.path(str(content)), file.parent))
        else:
            file.write_text(f"{content}\n")

    def path(self, path):
        return self.root / path.lstrip("/")

    def state(self):
        """All that a campaign could leave behind."""
        places = (
            "sys",
            "proc/sys",
            "proc/vendor_sched",
            "dev/cpuctl",
            "state/property",
            "state/setting",
            "data",
        )
        files = [file for place in places for file in self.path(place).rglob("*") if file.is_file()]
        texts = {f"/{file.relative_to(self.root)}": file.read_text().split() for file in files}
        texts.pop("/proc/sys/kernel/random/boot_id")
        return texts | {"awake": self["/state/wakefulness"] == "Awake"}

    def adb(self, *arguments):
        return subprocess.run([self.client, *arguments], capture_output=True, text=True, stdin=subprocess.DEVNULL)

    def calls(self):
        return (self.folder / "calls").read_text().splitlines()

    def intercept(self, script):
        """Shell text that runs ahead of each adb call, for what Debian's adbd cannot do."""
        (self.folder / "intercept").write_text(script)

    def processes(self, word):
        found = []
        for process in self.lab.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if any(word == part or (word in part and not word.isdecimal()) for part in process.cmdline()):
                    found.append(process)
        return found

    def adbd(self):
        return wait_for(lambda: [process for process in self.processes("adbd") if process.name() == "adbd"])[0]

    def power_on(self):
        self["/proc/sys/kernel/random/boot_id"] = uuid.uuid4()
        (self.folder / "power").write_text("on\n")
        sockets = [Path(f"/proc/{self.lab.pid}/net/{family}") for family in ("tcp", "tcp6")]
        for port in (5037, 5555):
            listening = f":{port:04X} 0000"
            wait_for(lambda: any(listening in table.read_text() for table in sockets if table.exists()))  # noqa: B023

    def power_off(self):
        """Sysfs and procfs forget; Android's settings and /data do not."""
        init = self.adbd().parent()
        init.kill()
        wait_for(lambda: not self.processes("boot.sh"))
        for path, content in self.tree.items():
            if path.startswith(("/sys", "/proc", "/state/property")):
                self[path] = content

    def close(self):
        self.lab.kill()
        self.process.wait()

    def _lay_out(self, android):
        for name in (
            "usr",
            "etc",
            "dev",
            "sys/class",
            "proc",
            ".proc",
            ".fake",
            "system/bin",
            "data/local/tmp",
        ):
            self.path(name).mkdir(parents=True)
        for name in ("bin", "backing", "mounted", "phone/state/setting/global"):
            (self.folder / name).mkdir(parents=True)
        os.mkfifo(self.folder / "power")
        links = {name: f"usr/{name}" for name in ("bin", "lib", "lib64", "sbin")}
        links |= {f"proc/{name}": f"/.proc/{name}" for name in ("self", "uptime")}
        links |= {f"system/bin/{tool}": "/usr/bin/toybox" for tool in TOYBOX_TOOLS.split()}
        links |= {f"system/bin/{tool}": "android" for tool in ANDROID_TOOLS.split() if android}
        for name, target in (links | {"system/bin/sh": "/usr/bin/mksh"}).items():
            self.path(name).symlink_to(target)
        for device in ("null", "zero", "urandom"):
            self.path(f"dev/{device}").touch()
        shutil.copyfile(HERE / "android.sh", self.path("system/bin/android"))
        self.path("system/bin/android").chmod(0o755)
        self["/state/log"] = ""
        self.path("state/log").chmod(0o666)


def campaign(knobs=None, **device):
    """A campaign for the rig's phone. `knobs` maps each name to its table and its binding."""
    knobs = {"io": ({"low": 10, "high": 100}, trees.IO_PERCENT)} if knobs is None else knobs
    table = {
        "driver": "adb",
        "serial": SERIAL,
        "set": {name: binding for name, (_, binding) in knobs.items() if binding},
        "workloads": {"idle": ":"},
        "read": {"time": {"from": "duration"}},
        "screen": "as-found",
        "boost_time": 0,
    }
    table = {key: value for key, value in (table | device).items() if value is not None}
    return {
        "knobs": {name: knob for name, (knob, _) in knobs.items()},
        "conditions": {"workload": {"values": list(table["workloads"])}} if len(table["workloads"]) > 1 else {},
        "goal": {"minimize": next(iter(table["read"]), "time")},
        "devices": {"phone": table},
    }
