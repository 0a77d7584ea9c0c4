"""An open serial port, and the text that has come from it."""

import contextlib
import os
import re
import time
from collections.abc import Callable
from pathlib import Path

import serial

from labagent.errors import BenchFault, InputError
from labagent.instrument.link import ENCODING
from labagent.instrument.transcript import Transcript
from labagent_serial.config import SerialTable

NAP_SECONDS = 0.02
MOST_BYTES = 1_000_000
STABLE_NAMES = Path("/dev/serial/by-id")
_DECORATION = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b[78]|[\0\a]")
_LINE_END = re.compile(r"\r*\n|\r+")


def stable_name(port: str) -> str:
    """A USB adapter that is plugged in again may get another number, but keeps this name."""
    aliases = (alias for alias in STABLE_NAMES.glob("*") if alias.resolve() == Path(port).resolve())
    return str(next(aliases, port))


def other_holders(port: str) -> str:
    """A sentence that names the other programs which have the port open, where the OS tells."""
    device, holders = os.path.realpath(port), {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # it is another user's, or has just ended
            if int(process.name) != os.getpid() and device in map(os.path.realpath, (process / "fd").iterdir()):
                holders[process.name] = (process / "comm").read_text().strip()
    names = ", ".join(f"{name} (process {number})" for number, name in holders.items())
    return names and f"It is open in {names}; close it there. "


class Terminal:
    def __init__(self, name: str, config: SerialTable, transcript: Transcript, heed_alarm: Callable[[], None]) -> None:
        self._config, self._transcript, self._heed_alarm = config, transcript, heed_alarm
        self._received = b""
        self._recorded = 0
        try:
            # Unopened at first: opening asserts DTR and RTS unless told otherwise, which resets many boards.
            self._port = serial.serial_for_url(name, do_not_open=True)
        except ValueError as error:
            raise InputError(f"port: {error}") from None
        port = self._port
        port.baudrate, port.timeout, port.exclusive = config.baud, NAP_SECONDS, True
        port.bytesize, port.parity, port.stopbits = int(config.framing[0]), config.framing[1], int(config.framing[2])
        port.rtscts, port.xonxoff = config.flow == "rtscts", config.flow == "xonxoff"
        port.dtr, port.rts = config.dtr, config.rts
        if not name.lower().startswith("rfc2217:"):  # which refuses it, and has a time-out of its own
            port.write_timeout = config.timeout
        try:
            port.open()
        except serial.SerialException as error:
            remedy = other_holders(name) or "Check the cable, your right to use it, and that no other program holds it"
            raise BenchFault(f"cannot open {name}: {error}. {remedy}".strip()) from None

    def close(self) -> None:
        self._record()
        self._port.close()

    def pulse(self, line: str, seconds: float) -> None:
        resting = getattr(self._config, line)
        self._transcript.note(f"pulsing {line.upper()}")
        setattr(self._port, line, not resting)
        time.sleep(seconds)
        setattr(self._port, line, resting)

    def type(self, text: str, pace: float) -> None:
        data = text.encode(ENCODING)
        self._record()
        self._transcript.sent(data)
        for piece in [data[at : at + 1] for at in range(len(data))] if pace else [data]:
            self._port.write(piece)
            if pace:
                time.sleep(pace)

    @property
    def text(self) -> str:
        """What has come since `forget`, with plain line ends and no escape sequences."""
        return _LINE_END.sub("\n", _DECORATION.sub("", self._received.decode(ENCODING)))

    def forget(self) -> None:
        """An unfinished line is kept, as it may be the head of a log line."""
        self._record()
        self._received = self._received.rpartition(b"\n")[2][-1000:]
        self._recorded = len(self._received)

    def take_waiting(self) -> None:
        until = time.monotonic() + NAP_SECONDS  # a board that never stops talking must not hold us here
        while (count := self._port.in_waiting) and time.monotonic() < until:
            self._received += self._port.read(count)

    def wait_for(self, found: Callable[[], object], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not found():
            if len(self._received) > MOST_BYTES:
                raise BenchFault(f"it printed over {MOST_BYTES:,} bytes and no prompt")
            if time.monotonic() > deadline:
                self.take_waiting()
                return bool(found())
            self._heed_alarm()
            self._received += self._port.read(1)
            self.take_waiting()
        return True

    def _record(self) -> None:
        self._transcript.received(self._received[self._recorded :])
        self._recorded = len(self._received)
