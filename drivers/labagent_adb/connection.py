"""Finding the phone, becoming root on it, and waiting for it to come back."""

import contextlib
import hashlib
import logging
import os
import re
import socket
import time

from labagent.errors import BenchFault, InputError
from labagent.home import home
from labagent.process import ending
from labagent_adb.link import Link
from labagent_adb.shell import Texts, call, lines, records

log = logging.getLogger(__name__)
# su comes before `adb root`, which restarts adbd and leaves it open to whoever connects next.
ROOT_SHELLS = ("sh", "su -c sh", "su 0 sh")
ADB_ROOT_TRIES = 4
POLL_SECONDS = 1.0
FOLDER = "/data/local/tmp/labagent-custody"
_FIND_TMP = """for tmp in /data/local/tmp "$TMPDIR" /tmp /dev/shm; do
    if [ -d "$tmp" ] && [ -w "$tmp" ]; then record tmp "$tmp"; break; fi
done"""
POST_BOOT_FLAGS = ("vendor.post_boot.parsed", "sys.post_boot.parsed")
POST_BOOT_SECONDS = 60.0
_PROPERTIES = (
    *POST_BOOT_FLAGS,
    *("sys.boot_completed", "sys.powerctl", "sys.shutdown.requested"),
    *("ro.serialno", "ro.build.fingerprint", "ro.product.model"),
)


class NotYet(BenchFault):
    """The phone is on its way up or down."""


class Connection:
    def __init__(self, link: Link, serial: str | None, boot_timeout: float) -> None:
        self.link, self.boot_timeout = link, boot_timeout
        serial = serial or os.environ.get("ANDROID_SERIAL", "")
        link.serial = f"{serial}:5555" if re.fullmatch(r"\d+(\.\d+){3}", serial) else serial
        self.post_boot_flag: str | None = None
        """The property with which this phone's boot script says that it has written its own values."""
        self.restarted_adbd = False
        self._deadline: float | None = None
        """For the phone's return. It spans calls of `open`, so that retries do not multiply the wait."""

    def open(self) -> Texts:
        """The phone's properties. A phone that was never there fails at once; one that left is waited for."""
        while True:
            try:
                self._attach()
                self.link.shell = self._root_shell()
                properties = self._booted()
            except (BenchFault, InputError) as problem:
                self._bear_with(problem)
            else:
                self._deadline = None
                return properties

    def release_root(self) -> None:
        if self.restarted_adbd:
            self.restarted_adbd = False
            with contextlib.suppress(BenchFault):
                self.link.adb("-s", self.link.serial, "unroot")

    @property
    def _over_tcp(self) -> bool:
        return bool(re.search(r":\d+$", self.link.serial))

    def _bear_with(self, problem: BenchFault | InputError) -> None:
        if self._deadline is None:
            if self.link.boot is None and not isinstance(problem, NotYet):
                raise problem
            log.info("waiting up to %g s for the phone: %s", self.boot_timeout, problem)
            self._deadline = time.monotonic() + self.boot_timeout
        if type(problem) is BenchFault:
            self._reset()
        if time.monotonic() > self._deadline:
            raise BenchFault(f"gave up after {self.boot_timeout:g} s (boot_timeout): {problem}", blameless=True)
        self.link.clock.sleep(POLL_SECONDS)

    def _states(self) -> Texts:
        listing, errors = self.link.adb("devices")
        if "List of devices" not in listing:
            raise BenchFault(f"adb cannot list phones{ending(errors)}; try `adb kill-server`")
        return dict(line.split("\t", 1) for line in listing.splitlines() if "\t" in line)

    def _reset(self) -> None:
        """A frozen adbd still counts as connected."""
        serial = self.link.serial
        with contextlib.suppress(BenchFault):
            self.link.adb(*(("disconnect", serial) if self._over_tcp else ("-s", serial, "reconnect")))

    def _attach(self) -> None:
        states = self._states()
        serial = self.link.serial = self.link.serial or _only_phone(states)
        if self._over_tcp and states.get(serial) in (None, "offline"):
            self._reset()
            answer = "".join(self.link.adb("connect", serial))  # exits with 0 even if refused
            states = self._states()
            if serial not in states:
                raise BenchFault(
                    f"cannot reach {serial}{ending(answer)}; check the address, and that the phone listens "
                    "(`adb tcpip 5555` over USB, or Wireless debugging)"
                )
        _check_state(serial, states)

    def _root_shell(self) -> str:
        for shell in ROOT_SHELLS:
            try:
                if self._is_root(shell):
                    return shell
            except BenchFault:
                if shell == "sh":  # any other may just be missing
                    raise
        for _ in range(ADB_ROOT_TRIES):  # soon after a boot it may fail with a closed connection
            if "cannot run as root" in "".join(self.link.adb("-s", self.link.serial, "root")):
                break
            self.restarted_adbd = True
            self.link.clock.sleep(POLL_SECONDS)
            with contextlib.suppress(BenchFault):
                self._attach()
                if self._is_root("sh"):
                    return "sh"
        raise InputError(
            f"{self.link.serial} is not rooted: none of `su -c`, `su 0` and `adb root` gave user id 0; "
            "use a userdebug build, or grant Shell root access in Magisk or KernelSU"
        )

    def _is_root(self, shell: str) -> bool:
        _, output, _ = self.link.attempt('record uid "$(id -u)"', shell)
        return records(output).get("uid") == "0"

    def _booted(self) -> Texts:
        nodes = (f"property:{name}" for name in _PROPERTIES)
        script = lines('record boot "$boot"', call("show", "/proc/uptime", *nodes), _FIND_TMP)
        _, output, _ = self.link.attempt(script, self.link.shell)
        found = {node.removeprefix("property:"): text for node, text in records(output).items()}
        if found.get("sys.powerctl") or found.get("sys.shutdown.requested"):
            raise NotYet("the phone is shutting down")
        android = bool(found.get("ro.build.fingerprint"))  # a plain Linux board tells nothing of its boot
        if android and found.get("sys.boot_completed") != "1":
            raise NotYet("the phone has not finished booting")
        flag = next((flag for flag in POST_BOOT_FLAGS if found.get(flag) == "1"), None)
        young = android and float(found.get("/proc/uptime", "inf").split()[0]) < POST_BOOT_SECONDS
        if not flag and (self.post_boot_flag or young):
            raise NotYet("the phone's boot script has not finished")
        self.post_boot_flag, self.link.boot = flag, found["boot"]
        self.link.home = self._home(found.get("tmp"))
        return found

    def _home(self, tmp: str | None) -> str:
        if tmp is None:
            raise InputError(f"{self.link.serial} has no writable folder for the watchdog; create /data/local/tmp")
        if FOLDER.startswith(f"{tmp}/"):
            return FOLDER
        # Unlike Android's, a general temporary folder may be shared by several containers or emulated boards.
        return f"{tmp}/labagent-{hashlib.sha256(f'{this_host()} {self.link.serial}'.encode()).hexdigest()[:12]}"


def this_host() -> str:
    """Whose ledger knows how to put the phone back."""
    return f"{socket.gethostname()}:{home('')}"


def _only_phone(states: Texts) -> str:
    if not states:
        raise BenchFault("no phone is attached; plug one in and switch on USB debugging in Developer options")
    if len(states) > 1:
        raise InputError(
            f"several phones are attached ({', '.join(states)}); name one with the key serial, "
            "or with `labagent init --adb SERIAL`"
        )
    return next(iter(states))


def _check_state(serial: str, states: Texts) -> None:
    match states.get(serial):
        case "device":
            return
        case None:
            attached = ", ".join(states) or "none"
            raise BenchFault(f"{serial} is not attached (attached: {attached}); check the cable and the serial")
        case "authorizing" | "connecting":
            raise NotYet(f"{serial} is still connecting")
        case "unauthorized":
            raise InputError(f"{serial} is unauthorized; unlock it, and always allow USB debugging when asked")
        case "offline":
            raise BenchFault(f"{serial} is offline; plug it in again, or run `adb reconnect offline`")
        case str(state) if state.startswith("no permissions"):
            raise InputError(
                f"this user has no permission to open {serial}; add a udev rule for it, join the group "
                "plugdev, and plug it in again"
            )
        case state:
            raise BenchFault(f"{serial} is in {state} mode; boot it into Android")
