"""Running scripts on a phone as root, through the adb program.

adb's own exit code says little: it is 0 when adbd dies in mid-command. So each script is followed by a
marker that carries its status, and a reply without the marker is a lost link.
"""

import re
import secrets
import time
from collections.abc import Callable, Iterable

from labagent.clock import Clock
from labagent.errors import BenchFault, InputError, suggest
from labagent.process import ending, run_process
from labagent_adb.shell import Texts, assign, call, globs, lines, records, source

REBOOTED, UNROOTED, UNGUARDED = 201, 202, 203
_REFUSALS = {
    REBOOTED: "the phone rebooted",
    UNROOTED: "the phone's shell is no longer root",
    UNGUARDED: "the phone's watchdog has restored stock, or was killed",
}


class Link:
    def __init__(self, program: str, clock: Clock, timeout: float) -> None:
        self.program, self.clock, self.timeout = program, clock, timeout
        self.serial = ""
        self.shell = "sh"
        """The command that gives a root shell."""
        self.home = ""
        """The folder on the phone for jobs and their scripts."""
        self.boot: str | None = None
        """The id of the boot that scripts are meant for."""
        self.heartbeat: float | None = None
        """Seconds between signs of life, while a watchdog on the phone listens for them."""
        self._last_sign = 0.0

    @property
    def library(self) -> str:
        """What every script begins with."""
        return lines(assign(home=self.home), source("phone.sh"))

    def adb(
        self,
        *arguments: str,
        stdin: str = "",
        timeout: float | None = None,
        while_waiting: Callable[[], None] = lambda: None,
    ) -> tuple[str, str]:
        """Stdout and stderr."""
        command = [self.program, *arguments]
        try:
            done = run_process(self.clock, command, timeout or self.timeout, stdin=stdin, while_waiting=while_waiting)
        except OSError as error:
            raise InputError(
                f"cannot run '{self.program}' ({error.strerror}); install Android's platform-tools and put "
                "adb on PATH, or give its path with the key adb"
            ) from None
        return done.stdout.replace("\r\n", "\n"), done.stderr

    def run(self, script: str, timeout: float | None = None) -> str:
        """The script's stdout. Raises BenchFault unless it ran on this boot, as root, and succeeded."""
        return self._run(script, timeout, while_waiting=self.keep_alive)

    def keep_alive(self, timeout: float | None = None) -> None:
        """Give the phone's watchdog a sign of life, if one is due."""
        if self.heartbeat and time.monotonic() - self._last_sign > self.heartbeat:
            self._run(":", timeout, while_waiting=lambda: None)

    def _run(self, script: str, timeout: float | None, while_waiting: Callable[[], None]) -> str:
        sign = f'alive watchdog || exit {UNGUARDED}; echo {secrets.token_hex(8)} >"$home/beat"'
        checks = lines(
            f'{call("test", self.boot)} = "$boot" || exit {REBOOTED}',
            f'[ "$USER_ID" = 0 ] || [ "$(id -u)" = 0 ] || exit {UNROOTED}',
            sign if self.heartbeat else "",
        )
        self._last_sign = time.monotonic()
        status, output, errors = self.attempt(lines(checks, script), self.shell, timeout, while_waiting)
        if status in _REFUSALS:
            raise BenchFault(_REFUSALS[status], blameless=status != REBOOTED)
        if status:
            raise BenchFault(f"a command on the phone failed with status {status}{ending(errors)}")
        return output

    def attempt(
        self,
        script: str,
        shell: str,
        timeout: float | None = None,
        while_waiting: Callable[[], None] = lambda: None,
    ) -> tuple[int, str, str]:
        """Status, stdout and stderr. The status is taken inside `shell`, because su may report its own."""
        marker = f"end-{secrets.token_hex(8)}"
        # On stdin there is no limit of length and no second round of quoting. In braces, a script that
        # arrives in part does not run at all. mksh is told its length, or would take it a byte at a time.
        body = lines("{", self.library, "(", script, ") </dev/null", f'echo "{marker} $?"; exit', "}\n")
        whole = f'[ -z "$KSH_VERSION" ] || {{ set +U; read -rN{len(body.encode())} all && eval "$all"; exit; }}\n{body}'
        output, errors = self.adb(
            "-s", self.serial, "shell", shell, stdin=whole, timeout=timeout, while_waiting=while_waiting
        )
        output, _, rest = output.rpartition(marker)
        if not (status := re.fullmatch(r" (\d+)\s*", rest)):
            raise BenchFault(f"the link to {self.serial} broke in mid-command{ending(errors)}")
        return int(status[1]), output, errors

    def ask(self, *commands: str) -> Texts:
        return records(self.run(lines(*commands)))

    def read(self, nodes: Iterable[str]) -> Texts:
        """Leaves out the nodes that cannot be read."""
        return self.ask(call("show", *nodes))

    def scan(self, *patterns: str) -> Texts:
        """Every readable node that matches."""
        return self.ask(f"show {globs(patterns)}")

    def locate(self, patterns: Iterable[str]) -> dict[str, list[str]]:
        """The real paths that match each pattern, each once: a cluster's cores all lead to one policy."""
        found = self.ask(*(f"{call('locate', pattern)} {globs([pattern])}" for pattern in patterns))
        return {pattern: list(dict.fromkeys(paths.splitlines())) for pattern, paths in found.items()}

    def missing(self, pattern: str) -> str:
        """Where a path goes astray, and what the phone has there."""
        parts = pattern.rstrip("/").split("/")
        folders = ["/".join(parts[:depth]) for depth in range(len(parts) - 1, 0, -1)]
        listings = self.ask(*(f"{call('record', folder)}; ls -1 {globs([folder + '/'])}" for folder in folders), ":")
        folder = next(folder for folder in folders if listings[folder])
        names = sorted({name for name in listings[folder].splitlines() if name and not name.endswith(":")})
        wrong = parts[folder.count("/") + 1]
        return f"the phone has no {pattern}: there is no '{wrong}' in {folder}/; {suggest(wrong, names)}"
