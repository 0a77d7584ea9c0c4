"""What carries commands to a device and its replies back."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from labagent import ledger
from labagent.driver import Context, Identity
from labagent.errors import BenchFault, InputError, LabagentError
from labagent.instrument.transcript import Transcript
from labagent.lock import Lock

ENCODING = "latin-1"  # every byte is a character, so a degree sign or line noise cannot raise


class Refused(BenchFault):
    """The device understood a command and would not do it. The link is still in step."""


class Link(ABC):
    """Any exchange that goes wrong drops the connection, and the next one makes a new one.

    That is what keeps a late reply from answering a later query.
    """

    def __init__(self, context: Context, address: str) -> None:
        self.address = address
        self.clock = context.clock
        self.transcript = Transcript(context)
        self.urgent = False
        """True while outputs are being switched off, which the alarm that asked for it must not cut short."""
        self._context = context
        self._lock: Lock | None = None
        self._connected = self._met = False
        self._understood: set[str] = set()

    def heed_alarm(self) -> None:
        if not self.urgent:
            self.clock.sleep(0)

    def open(self) -> Identity:
        with self.exchange():
            return self.identity()

    def close(self) -> None:
        self.drop()
        lock, self._lock = self._lock, None
        if lock:
            lock.release()

    def drop(self) -> None:
        self._connected = False
        with suppress(Exception):  # a dead handle is released even if closing it complains
            self.disconnect()
        self.transcript.close()

    @contextmanager
    def exchange(self) -> Iterator[None]:
        try:
            if not self._connected:
                self._lock = self._lock or self._lock_address()
                self.transcript.note(f"connecting to {self.address}")
                self.connect()
                self._connected = self._met = True
            yield
        except Refused:
            raise
        except BaseException as error:
            self.transcript.note(f"dropping the connection: {error}")
            self.drop()
            # The libraries raise anything from termios.error to a bare Exception.
            if isinstance(error, Exception) and not isinstance(error, LabagentError):
                hint = "" if self._met else ". Check the address, the cable, and that the device is on"
                raise BenchFault(f"the link to {self.address} failed: {error}{hint}") from error
            raise

    def _lock_address(self) -> Lock | None:
        """The device's own lock needs its identity, and asking for that would break into its holder's traffic."""
        context = self._context
        purpose = f"for {context.name} of {context.problem.source or 'a campaign'}"
        try:
            return ledger.lock_device(Identity(f"at {self.address}"), context.name, purpose)
        except InputError as error:
            raise BenchFault(str(error), blameless=True) if self._met else error from None

    def judge(self, command: str, objection: str, *, unknown: bool) -> None:
        """Raise for any objection. A command that is `unknown` but has worked before was garbled on its way."""
        name = command.split()[0].upper()
        if not objection:
            self._understood.add(name)
        elif unknown and name not in self._understood:
            raise InputError(f"{command!r} gave {objection}; correct the command")
        else:
            raise Refused(f"{command!r} gave {objection}")

    @abstractmethod
    def connect(self) -> None:
        """Connect, get in step with the device and make sure that it is the same one as before."""

    @abstractmethod
    def disconnect(self) -> None: ...

    @abstractmethod
    def identity(self) -> Identity: ...

    @abstractmethod
    def send(self, command: str, timeout: float | None = None) -> None:
        """Raises Refused if the device objects."""

    @abstractmethod
    def ask(self, command: str, timeout: float | None = None) -> str:
        """The reply, with any unsolicited lines that cannot be told from it."""

    @abstractmethod
    def vouch(self) -> None:
        """Raises BenchFault unless the replies so far can be trusted."""

    def prepared(self) -> None:  # noqa: B027
        """The device has been set up afresh: what befell it before no longer matters."""

    def probe(self, query: str) -> str | None:
        """The reply to a query that the device may not know."""
        raise NotImplementedError

    def ask_block(self, command: str, timeout: float | None = None) -> bytes:
        raise NotImplementedError

    def reset(self, how: str) -> None:
        raise NotImplementedError
