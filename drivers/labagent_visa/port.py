"""Messages to and from one VISA resource, under a deadline."""

import contextlib
import socket
import time
from collections.abc import Callable
from typing import cast

import pyvisa
from pyvisa.constants import StatusCode
from pyvisa.resources import MessageBasedResource, SerialInstrument

from labagent.driver import TICK_SECONDS
from labagent.errors import BenchFault, InputError
from labagent.instrument.link import ENCODING
from labagent.instrument.transcript import Transcript
from labagent_visa.config import VisaTable

MOST_BYTES = 64_000_000
MOST_BYTES_SHOWN = 64
LONGEST_HEADER = 80


class _Socket(socket.socket):
    """pyvisa-py takes a closed connection for a silent one, and spins on it until the time-out."""

    def recv(self, size: int, flags: int = 0) -> bytes:
        if data := super().recv(size, flags):
            return data
        raise ConnectionResetError("it closed the connection")


class Port:
    """Raises TimeoutError when a reply is late. It never calls `clear`, which can spin for ever on a socket."""

    def __init__(self, config: VisaTable, transcript: Transcript, heed_alarm: Callable[[], None]) -> None:
        self._config, self._transcript, self._heed_alarm = config, transcript, heed_alarm
        self._end = config.read_termination.encode(ENCODING)
        try:
            manager = pyvisa.ResourceManager(config.library)  # shared by all instruments, so never closed
        except (OSError, ValueError) as error:
            raise InputError(f"library: cannot load {config.library!r}: {error}") from None
        opened = manager.open_resource(config.resource, open_timeout=round(config.timeout * 1000))
        self._resource = cast(MessageBasedResource, opened)
        self._is_socket = config.resource.upper().endswith("::SOCKET")
        self._is_stream = self._is_socket or isinstance(opened, SerialInstrument)
        try:
            self._resource.read_termination = config.read_termination
            if self._is_socket and (session := getattr(manager.visalib, "sessions", {}).get(opened.session)):
                session.interface = _Socket(fileno=session.interface.detach())
            if config.baud and isinstance(opened, SerialInstrument):
                opened.baud_rate = config.baud
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._resource.close()

    def clear(self) -> None:
        """A device clear, on the transports that have one."""
        if not self._is_stream:
            with contextlib.suppress(pyvisa.VisaIOError, NotImplementedError):  # asking who it is will tell
                self._resource.clear()

    def write(self, *commands: str) -> None:
        """On a socket a second small write would wait some 40 ms for the first one's ACK, so they go as one."""
        messages = [(command + self._config.write_termination).encode(ENCODING) for command in commands]
        self._resource.timeout = self._config.timeout * 1000
        for message in [b"".join(messages)] if self._is_socket and not self._config.delay else messages:
            self._transcript.sent(message)
            self._resource.write_raw(message)
            if self._config.delay:
                time.sleep(self._config.delay)  # part of the protocol: no alarm may cut it short

    def read_line(self, deadline: float) -> str:
        data = self._begin(deadline)
        try:
            while self._is_stream and not data.endswith(self._end):
                # Growing pieces: pyvisa-py looks at its time-out only when nothing is arriving.
                data += self._read(max(len(data), 64), deadline, to_end=True)
                if len(data) > MOST_BYTES:
                    raise BenchFault(f"a reply went on for more than {MOST_BYTES:,} bytes")
        finally:
            self._transcript.received(data)
        return data.removesuffix(self._end).decode(ENCODING)

    def read_block(self, deadline: float) -> bytes:
        """A definite-length block, read by its length: its bytes may look like terminators."""
        data = self._begin(deadline)

        def first(count: int) -> bytes:
            nonlocal data
            data += self._read(count - len(data), deadline) if count > len(data) else b""
            return data[:count]

        try:
            start = 1
            while (head := first(start))[-1:] != b"#":
                if head.endswith(self._end) or start > LONGEST_HEADER:
                    raise BenchFault(f"the reply {head!r} is no binary block")
                start += 1
            digits = first(start + 1)[start:]
            length = first(start + 1 + int(digits))[start + 1 :] if digits.isdigit() else b""
            if not length.isdigit() or int(length) > MOST_BYTES:
                raise BenchFault(f"the block {data[:20]!r} declares no length, or over {MOST_BYTES:,} bytes")
            start += 1 + len(length)
            stop = start + int(length)
            ending = self._end if self._config.block_termination else b""
            if first(stop + len(ending))[stop:] != ending:
                raise BenchFault(f"the block goes on past the {int(length)} bytes that it declares")
            return data[start:stop]
        finally:
            self._transcript.received(data[:MOST_BYTES_SHOWN])
            self._transcript.note(f"a block of {len(data)} bytes")

    def _begin(self, deadline: float) -> bytes:
        """A message, or a stream's first byte. That one can be awaited in naps, so a guard or Ctrl-C is heard."""
        while self._is_stream:
            try:
                return self._read(1, min(deadline, time.monotonic() + TICK_SECONDS))
            except TimeoutError:
                self._heed_alarm()
                if time.monotonic() >= deadline:
                    raise
        return self._read(MOST_BYTES, deadline, to_end=True)

    def _read(self, count: int, deadline: float, to_end: bool = False) -> bytes:
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self._resource.timeout = max(left * 1000, 1)
        try:
            return self._resource.read_bytes(count, break_on_termchar=to_end)
        except pyvisa.VisaIOError as error:
            raise TimeoutError if error.error_code == StatusCode.error_timeout else error from None
