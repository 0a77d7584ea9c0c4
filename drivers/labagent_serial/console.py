"""A conversation with a command prompt, among whatever else the board prints."""

import re
import time
from collections.abc import Callable

from labagent.driver import Context, Identity
from labagent.errors import BenchFault, InputError, Unsafe
from labagent.instrument.link import Link
from labagent_serial.config import SerialTable
from labagent_serial.terminal import Terminal, other_holders, stable_name

WIRES = ("dtr", "rts")
WAKE_SECONDS = 0.5
QUIET_SECONDS = 0.1
PULSE_SECONDS = 0.1
SIGN_OF_LIFE_SECONDS = 1.0
LONGEST_BACKLOG_SECONDS = 3.0
SLOWEST_PACE = 0.02
UNPOWERED = (
    "its supply may be off. Power it and run `labagent restore`; or run or check the campaign again, "
    "which powers it and puts it back first"
)
_UNKNOWN_COMMAND = re.compile("(?i)unknown command|not found")


class Console(Link):
    def __init__(self, config: SerialTable, context: Context) -> None:
        super().__init__(context, stable_name(config.port))
        self._config = config
        self._terminal: Terminal | None = None
        self._pace = config.pace
        self._echoes = config.echo
        """None until it has been seen to."""
        self._echoes_keys: bool | None = False if config.echo is False else None  # or only whole lines
        self._silent = False
        self._build: str | None = None
        self._was_reset = False
        self._awake = False
        self._old = 0
        prompt = re.escape(config.prompt.rstrip())
        self._prompt = re.compile(rf"(?:^|\n){re.escape(config.prompt)}|{prompt} *\Z")
        self._line_start = rf"(?:^|\n|{prompt}) *"

    @property
    def terminal(self) -> Terminal:
        assert self._terminal, "used outside an exchange"
        return self._terminal

    def connect(self) -> None:
        self.address = stable_name(self.address)
        self._terminal = Terminal(self.address, self._config, self.transcript, self.heed_alarm)
        self._awake, self._was_reset = False, True  # opening a port can reset its board

    def disconnect(self) -> None:
        terminal, self._terminal = self._terminal, None
        if terminal:
            terminal.close()

    def identity(self) -> Identity:
        """A board that has hung since it was first met cannot say who it is until its reset wire is pulled."""
        wires = [step.reset for step in self._config.recover if step.reset in WIRES]
        if wires and self._build is not None and not self._prompts_within(self._config.timeout):
            self.terminal.pulse(wires[0], PULSE_SECONDS)
        self._wake()
        self._was_reset = False
        return Identity(f"console at {self.address}", self._build or "")

    def send(self, command: str, timeout: float | None = None) -> None:
        self.ask(command, timeout)

    def ask(self, command: str, timeout: float | None = None) -> str:
        with self.exchange():
            self._wake()
            answer = self._converse(command, timeout)
            self._look_for_reset()
            objection = self._config.errors and re.search(self._config.errors, answer, re.MULTILINE)
            said = repr(answer.strip()[:200]) if objection else ""
            self.judge(command, said, unknown=bool(_UNKNOWN_COMMAND.search(said)))
            return answer

    def reset(self, how: str) -> None:
        with self.exchange():
            if how in WIRES:
                self.terminal.pulse(how, PULSE_SECONDS)
            else:
                self._wake()
                self._enter(how)
                self.terminal.wait_for(lambda: False, QUIET_SECONDS)
            self._awake = False
            self._wake()

    def vouch(self) -> None:
        with self.exchange():
            self._listen()
        if self._was_reset:
            raise BenchFault("the board has been reset")

    def prepared(self) -> None:
        self._was_reset = False

    def _wake(self) -> None:
        if self._awake:
            return
        self._await_prompt()
        if self._echoes_keys is None:
            before = self.terminal.text
            self.terminal.type(" ", 0)
            self._echoes_keys = self.terminal.wait_for(lambda: self.terminal.text == before + " ", WAKE_SECONDS)
            self._echoes = self._echoes or self._echoes_keys or None
            self._await_prompt()
        self._check_identity()
        self.terminal.forget()
        self._awake = True

    def _await_prompt(self) -> None:
        """Then let everything that was under way arrive, and drop it."""
        began, patience = time.monotonic(), self._config.boot_timeout
        prompted = self._prompts_within(patience)
        self._silent = not prompted and not self._fresh()
        if self._silent and self.clock.winding_down:
            raise BenchFault(f"{self.address} is silent: {UNPOWERED}")
        if not prompted:
            raise BenchFault(
                f"no prompt {self._config.prompt!r} on {self.address} in {patience:g} s; it printed "
                f"{self._fresh()[-100:]!r}. {other_holders(self.address)}"
                "Check power, baud, prompt and newline; a USB console may need dtr = true"
            )
        # A slow console still owes a prompt for each further wake, and only an echo tells those from a reply's.
        waited = time.monotonic() - began
        backlog = 0 if self._echoes or waited < WAKE_SECONDS else min(2 * waited, LONGEST_BACKLOG_SECONDS)
        self.terminal.wait_for(lambda: False, QUIET_SECONDS + backlog)
        self.terminal.forget()

    def _prompts_within(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        self._begin()
        while time.monotonic() < deadline:
            self.terminal.type(self._config.wake + self._config.newline, self._pace)
            if self.terminal.wait_for(lambda: self._prompt.search(self._fresh()), WAKE_SECONDS):
                return True
            if self._seems_unpowered():
                break
        return False

    def _wait_for(self, found: Callable[[], object], seconds: float) -> bool:
        return not self._seems_unpowered() and self.terminal.wait_for(found, seconds)

    def _seems_unpowered(self) -> bool:
        """Silence is not waited out once a guard has cut the power, or again while devices are being put back."""
        suspect = isinstance(self.clock.alarm, Unsafe) or (self._silent and self.clock.winding_down)
        return suspect and not self.terminal.wait_for(
            self._fresh, QUIET_SECONDS if self._silent else SIGN_OF_LIFE_SECONDS
        )

    def _check_identity(self) -> None:
        answer = self._converse(self._config.identify, None) if self._config.identify else ""
        lines = [line.strip() for line in answer.splitlines() if line.strip()]
        matching = [line for line in lines if re.search(self._config.identity, line)]
        if self._build is None:
            if self._config.identify and not matching:
                raise InputError(
                    f"{self._config.identify!r} gave {answer!r:.100}, which does not match identity = "
                    f"{self._config.identity!r}; correct the port, or the profile or identity"
                )
            self._build = next(iter(matching), "")
        elif self._build and self._build not in lines:
            raise BenchFault(f"it was {self._build!r}, and now answers as {answer!r:.100}")

    def _converse(self, command: str, timeout: float | None) -> str:
        timeout = timeout or self._config.timeout
        echo = self._enter(command)

        def answer() -> list[str]:
            """The text between the echo and the prompt, once both are there."""
            text = self._fresh()
            echoed = echo.search(text) or self._no_echo(command, text)
            prompted = echoed and self._prompt.search(text, echoed.end())
            return [text[echoed.end() : prompted.start()]] if echoed and prompted else []

        if not self._wait_for(answer, timeout):
            if not (echo.search(self._fresh()) or self._no_echo(command, self._fresh())):
                raise self._garbled(command)
            raise BenchFault(
                f"no prompt in {timeout:g} s after {command!r}; it printed {self._fresh()[-100:]!r}. "
                "If the command is slow, raise timeout"
            )
        if self._echoes is None and echo.search(self._fresh()):
            self._echoes = True
        return answer()[0]

    def _no_echo(self, command: str, text: str) -> re.Match[str] | None:
        """The start of the text, if the console has never echoed and this is not the command less a few characters."""
        first, keys = text.strip().partition("\n")[0].strip(), iter(command)
        garbled = 2 * len(first) >= len(command) and all(key in keys for key in first)
        return re.match("", text) if self._echoes is None and not garbled else None

    def _enter(self, command: str) -> re.Pattern[str]:
        """Where it can, it sees the echo before it presses Enter: a lost digit makes another address."""
        self._listen()
        if self._config.delay:
            time.sleep(self._config.delay)
        self._begin()
        wrapped = "(?: ?\n)?".join(map(re.escape, command.strip()))  # a shell may wrap a long line
        echo = re.compile(self._line_start + wrapped if self._echoes is not False else "")
        if not self._echoes_keys:
            self.terminal.type(command + self._config.newline, self._pace)
            return re.compile(echo.pattern + r" *(?=\n)") if echo.pattern else echo
        self.terminal.type(command, self._pace)
        if not self._wait_for(lambda: echo.search(self._fresh()), self._config.timeout):
            self.terminal.type("\b" * len(command), self._pace)
            raise self._garbled(command)
        self.terminal.type(self._config.newline, 0)
        return echo

    def _garbled(self, command: str) -> BenchFault:
        self._pace = max(self._pace, min(2 * self._pace or 0.001, SLOWEST_PACE))
        return BenchFault(
            f"{command!r} was echoed as {self._fresh()[:100]!r}. If the console loses characters, "
            "raise pace; if it never echoes, set echo = false"
        )

    def _listen(self) -> None:
        """Take in what the board has printed by itself."""
        self.terminal.take_waiting()
        self._look_for_reset()

    def _look_for_reset(self) -> None:
        if self._awake and self._config.banner and re.search(self._config.banner, self.terminal.text, re.MULTILINE):
            self._was_reset = True
        self.terminal.forget()

    def _begin(self) -> None:
        self._old = len(self.terminal.text)

    def _fresh(self) -> str:
        """The text since `_begin`, without log lines, which may cut into an echo or a reply anywhere."""
        text, old = self.terminal.text, self._old
        logs = re.finditer(f"(?:{self._config.log})\n", text) if self._config.log else ()
        kept = []
        for log in logs:
            kept.append(text[old : max(log.start(), old)])
            old = max(log.end(), old)
        return "".join(kept) + text[old:]
