"""Holding the benches: however it ends, every device is put back."""

import contextlib
import logging
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from typing import Self, TypeVar

from labagent.bench import Findings
from labagent.errors import BenchFault, Interrupted, RestoreFailed
from labagent.restore import Handover
from labagent.station import Station

POLL_SECONDS = 0.2  # Windows delivers a signal only between waits
log = logging.getLogger(__name__)
T = TypeVar("T")


class Session:
    def __init__(self, stations: Sequence[Station]) -> None:
        self.stations = {station.name: station for station in stations}
        """Those still in use."""
        self.findings: dict[str, Findings] = {}
        self.unreached: dict[str, str] = {}
        """Why each bench that could not be opened was set aside."""
        self.handovers: dict[str, Handover] = {}
        """How each bench was left, once the session is over."""
        self.interrupted = False
        self._closing: dict[str, Future[Handover]] = {}
        self._exit = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._exit.enter_context(on_signals(self.interrupt))
        return self

    def open(self) -> None:
        """A bench that cannot be reached is set aside, unless it is the last."""
        for name, opening in {name: station.open() for name, station in self.stations.items()}.items():
            try:
                self.findings[name] = result_of(opening)
            except BenchFault as fault:
                self.set_aside(name, str(fault))
                self.unreached[name] = str(fault)
        self.check_interrupt()

    def set_aside(self, name: str, why: str) -> None:
        if len(self.stations) == 1:
            raise BenchFault(why)
        log.warning("bench %s is set aside: %s", name, why)
        self._closing[name] = self.stations.pop(name).close()

    def interrupt(self) -> None:
        self.interrupted = True
        for station in list(self.stations.values()):
            station.interrupt()

    def check_interrupt(self) -> None:
        if self.interrupted:
            raise Interrupted("interrupted")

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        with self._exit:
            for name, station in self.stations.items():
                station.interrupt()
                self._closing[name] = station.close()
            log.debug("putting the devices back")
            handovers = self.handovers = {name: _handover(closing) for name, closing in self._closing.items()}
        label = "bench {}: " if len(handovers) > 1 else ""
        problems = [label.format(name) + line for name, each in handovers.items() for line in each.problems]
        if problems:
            if error and not isinstance(error, Interrupted):
                log.error("%s", error)
            raise RestoreFailed(problems)
        for name, handover in handovers.items():
            for line in handover.lines:
                log.info("%s%s", label.format(name), line)


def result_of(future: Future[T]) -> T:
    while not future.done():
        wait([future], POLL_SECONDS)
    return future.result()


@contextlib.contextmanager
def on_signals(action: Callable[[], None]) -> Iterator[None]:
    """Ctrl-C, a service's stop and a lost terminal call `action`, and so never break into a restore."""
    names = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    if signal.getsignal(hangup := getattr(signal, "SIGHUP", signal.SIGINT)) == signal.SIG_IGN:
        numbers.remove(hangup)  # under nohup
    in_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, lambda *_: action()) for number in numbers if in_main}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _handover(closing: Future[Handover]) -> Handover:
    try:
        return result_of(closing)
    except Exception as error:
        return Handover([str(error) or repr(error)])
