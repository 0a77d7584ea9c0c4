"""A conversation in SCPI or the like: identity, the error queue, and replies that belong to their queries."""

import logging
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from labagent.driver import Context, Identity
from labagent.errors import BenchFault, InputError
from labagent.instrument.link import Link, Refused
from labagent.instrument.reply import clean
from labagent_visa.config import VisaTable
from labagent_visa.port import Port

ERROR_QUERY = "SYST:ERR?"
MOST_ERRORS = 128
PROBE_SECONDS = 0.5
_ERROR = re.compile(r'(?i)(?:\S*err\S*\s+)?([+-]?\d+)\s*(?:[,:;\s].*)?|"?no errors?"?')
_UNKNOWN_COMMAND = re.compile(r"(?<!\d)-1[01]\d\b")
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_NO_SERIAL = re.compile(r"(?i)0*|n/?a|none|unknown")
_ACKNOWLEDGEMENT = re.compile(r"(?i)ok|ack|done")
_OBJECTION = re.compile(r"(?i)\berr|\bnak\b|unknown|undefined|invalid")
_UNREACHED = (
    "Check the address and the terminations, and that no other program or lingering connection holds it. "
    "If it does not know that query, set identify to one whose reply never changes"
)
_ACKNOWLEDGES = "If it answers every write, say how with acknowledge"
_UNANSWERED = "An instrument is silent if it does not know a query; if it is only slow, raise timeout"
log = logging.getLogger(__name__)


class VisaLink(Link):
    def __init__(self, config: VisaTable, context: Context) -> None:
        super().__init__(context, config.resource)
        self._config = config
        self._port: Port | None = None
        self._known = ""  # the instrument's answer to `identify`
        self._error_query = config.errors

    @property
    def port(self) -> Port:
        assert self._port, "used outside an exchange"
        return self._port

    def connect(self) -> None:
        self._port = Port(self._config, self.transcript, self.heed_alarm)
        if self._known:
            self.port.clear()
            self._get_in_step()
        else:
            self._meet()
        if self._error_query is None:
            answer = self._probe(ERROR_QUERY)
            self._error_query = ERROR_QUERY if answer and _ERROR.fullmatch(answer) else False
            if not self._error_query:
                log.warning("%s has no error queue (%s), so only read-back checks it", self.address, ERROR_QUERY)
        self._drain()  # what others left there is no fault of the next command

    def disconnect(self) -> None:
        port, self._port = self._port, None
        if port:
            port.close()

    def identity(self) -> Identity:
        fields = [field.strip() for field in self._known.split(",")]
        if len(fields) < 4:
            return Identity(f"{self._known} at {self.address}")
        name, firmware = ",".join(fields[:3]), ",".join(fields[3:])
        return Identity(f"{name} at {self.address}" if _NO_SERIAL.fullmatch(fields[2]) else name, firmware)

    def send(self, command: str, timeout: float | None = None) -> None:
        with self.exchange():
            if "?" in _QUOTED.sub("", command):  # an unread reply would answer the next query
                self._ask(command, timeout)
                errors = self._drain()
            elif self._config.acknowledge is not None:
                answer = self._ask(command, timeout, blank_counts=True)
                if not re.fullmatch(self._config.acknowledge, answer):
                    raise Refused(f"{command!r} was answered with {answer!r}")
                errors = self._drain()
            elif self._error_query or self._config.errors is False:
                errors = self._drain(command, timeout=timeout)
            else:
                errors = self._confirm(command, timeout)
            objection = "; ".join(dict.fromkeys(errors))
            self.judge(command, objection, unknown=bool(_UNKNOWN_COMMAND.search(objection)))

    def ask(self, command: str, timeout: float | None = None) -> str:
        with self.exchange():
            return self._ask(command, timeout)

    def ask_block(self, command: str, timeout: float | None = None) -> bytes:
        hint = "If it sends no terminator after a block, set block_termination = false"
        with self.exchange(), self._awaiting(command, timeout, hint) as deadline:
            self.port.write(command)
            return self.port.read_block(deadline)

    def probe(self, query: str) -> str | None:
        with self.exchange():
            answer = self._probe(query)
            return None if self._drain() else answer

    def vouch(self) -> None:
        """Had there been one reply too many, every later one would be its predecessor's, and so would this."""
        with self.exchange():
            if (answer := self._ask(self._config.identify)) != self._known:
                raise BenchFault(f"its replies are out of step: {self._config.identify!r} got {answer!r:.100}")
            if errors := self._drain():
                raise BenchFault(f"it reports {'; '.join(errors)}")

    def _confirm(self, command: str, timeout: float | None) -> list[str]:
        """Without an error queue, only a later reply shows that a command has arrived and been dealt with."""
        objections = []
        self.port.write(command, self._config.identify)
        with self._awaiting(command, timeout) as deadline:
            while (line := self._reply(self._config.identify, deadline)) != self._known:
                if _OBJECTION.search(line):
                    objections.append(line)
                elif not _ACKNOWLEDGEMENT.fullmatch(line):
                    raise BenchFault(f"its replies are out of step: {command!r} got {line!r:.100}. {_ACKNOWLEDGES}")
        return objections

    def _meet(self) -> None:
        answer = self._ask(self._config.identify)
        if (again := self._ask(self._config.identify)) != answer:  # the first was meant for someone before us
            raise BenchFault(f"it named itself {answer!r:.100} and then {again!r:.100}")
        if not re.search(self._config.identity, answer, re.IGNORECASE):
            raise InputError(
                f"{self.address} is {answer!r:.100}, which does not match identity = {self._config.identity!r}; "
                "correct the resource, or the profile or identity"
            )
        self._known = answer

    def _get_in_step(self) -> list[str]:
        """Ask who it is, and return what it said before that. Half a reply may be stuck to the front."""
        lines: list[str] = []
        self.port.write(self._config.identify)
        try:
            with self._awaiting(self._config.identify, None) as deadline:
                while not (line := clean(self.port.read_line(deadline))).endswith(self._known):
                    lines += [line] if line else []
        except BenchFault:
            if not lines:
                raise
            raise BenchFault(f"it was {self._known!r}, and now answers as {lines[-1]!r:.100}") from None
        return lines

    def _probe(self, query: str) -> str | None:
        """A slow reply is told from none by what comes before the identity."""
        self.port.write(query)
        try:
            return self._reply(query, time.monotonic() + min(PROBE_SECONDS, self._config.timeout))
        except TimeoutError:
            return next(iter(self._get_in_step()), None)
        except ConnectionError as error:
            hint = "; if it does not know that query, set errors = false" if query == ERROR_QUERY else ""
            raise BenchFault(f"the link to {self.address} failed after {query!r}: {error}{hint}") from None

    def _ask(
        self, query: str, timeout: float | None = None, *, after: Sequence[str] = (), blank_counts: bool = False
    ) -> str:
        self.port.write(*after, query)
        with self._awaiting(after[0] if after else query, timeout) as deadline:
            line = self._reply(query, deadline, blank_counts)
            return self._reply(query, deadline) if after and _ACKNOWLEDGEMENT.fullmatch(line) else line

    def _reply(self, query: str, deadline: float, blank_counts: bool = False) -> str:
        while True:
            line = clean(self.port.read_line(deadline))
            # On a serial line, an identity asked for in an earlier time-out may yet arrive.
            stale = self._known and line == self._known and query != self._config.identify
            if (line or blank_counts) and not stale:
                return line

    def _drain(self, *first: str, timeout: float | None = None) -> list[str]:
        """Send the commands `first`, and empty the error queue."""
        errors: list[str] = []
        if not self._error_query:
            if first:
                self.port.write(*first)
            return errors
        while len(errors) < MOST_ERRORS:
            entry = self._ask(self._error_query, timeout, after=() if errors else first)
            if not (match := _ERROR.fullmatch(entry)):
                hint = f". {_ACKNOWLEDGES}" if first else ""
                raise BenchFault(f"its replies are out of step: {self._error_query!r} got {entry!r:.100}{hint}")
            if not int(match[1] or 0):
                return errors
            errors.append(entry)
        raise BenchFault(f"its error queue does not empty: {errors[-1]}")

    @contextmanager
    def _awaiting(self, command: str, timeout: float | None, hint: str = "") -> Iterator[float]:
        timeout = timeout or self._config.timeout
        try:
            yield time.monotonic() + timeout
        except TimeoutError:
            hint = hint or (_UNREACHED if command == self._config.identify else _UNANSWERED)
            raise BenchFault(f"no whole reply to {command!r} from {self.address} in {timeout:g} s. {hint}") from None
        except ConnectionError as error:
            hint = f". {_UNREACHED}" if not self._known else ""
            raise BenchFault(f"the link to {self.address} failed at {command!r}: {error}{hint}") from None
