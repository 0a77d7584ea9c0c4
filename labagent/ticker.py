"""The thread that keeps guards, samplers and watchdogs going while their drivers are idle."""

import contextlib
import threading
from collections.abc import Iterator, Sequence

from labagent.clock import Clock
from labagent.driver import TICK_SECONDS, Driver
from labagent.errors import BadSetting, BenchFault, LabagentError, Unsafe
from labagent.slot import Slot


class Ticker:
    def __init__(self, slots: Sequence[Slot], clock: Clock) -> None:
        self._slots, self._clock = slots, clock
        self._trouble: dict[Slot, LabagentError] = {}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._tick, name="ticker", daemon=True)

    def start(self) -> None:
        if not self._thread.ident and any(type(slot.driver).tick is not Driver.tick for slot in self._slots):
            self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.ident:
            self._thread.join()

    def raise_trouble(self) -> None:
        """Raise what a tick met since the last call: it spoils the run in progress."""
        trouble, self._trouble = self._trouble, {}
        for error in trouble.values():
            raise error

    def forget_trouble(self) -> None:
        self._trouble = {}

    def _tick(self) -> None:
        while not self._stopped.wait(TICK_SECONDS):
            for slot in _idle(self._slots):
                try:
                    if slot.prepared and slot not in self._trouble:
                        slot.call(slot.driver.tick)
                except (BenchFault, BadSetting) as error:
                    self._trouble[slot] = error
                except LabagentError as error:
                    self._clock.raise_alarm(error)
            if isinstance(self._clock.alarm, Unsafe):
                self._cut_power()
                return

    def _cut_power(self) -> None:
        """At once, without waiting for a device that is in the middle of its work."""
        for slot in _idle(self._slots[::-1]):
            if slot.claimed and slot.is_open:
                with contextlib.suppress(LabagentError):
                    slot.call(slot.driver.safe, slot.snapshot, True)


def _idle(slots: Sequence[Slot]) -> Iterator[Slot]:
    """Each slot that is not in a call, held while it is the current one."""
    for slot in slots:
        if slot.busy.acquire(blocking=False):
            try:
                yield slot
            finally:
                slot.busy.release()
