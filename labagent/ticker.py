"""The threads that keep guards, samplers and watchdogs going while their drivers are idle."""

import threading
from collections.abc import Sequence

from labagent.clock import Clock
from labagent.driver import TICK_SECONDS, Driver
from labagent.errors import BadSetting, BenchFault, LabagentError, Unsafe
from labagent.restore import cut_power
from labagent.slot import Slot


class Ticker:
    """One thread for each device, so that a silent one does not hold up another's guards."""

    def __init__(self, slots: Sequence[Slot], clock: Clock) -> None:
        self._slots, self._clock = slots, clock
        self._trouble: dict[Slot, LabagentError] = {}
        self._stopped = threading.Event()
        self._cutting = threading.Lock()  # taken once, and kept
        self._threads: dict[Slot, threading.Thread] = {}

    def start(self, slot: Slot) -> None:
        if slot not in self._threads and type(slot.driver).tick is not Driver.tick:
            self._threads[slot] = threading.Thread(target=self._keep_ticking, args=[slot], daemon=True)
            self._threads[slot].start()

    def stop(self) -> None:
        self._stopped.set()
        self._cut_if_tripped()
        for thread in self._threads.values():
            thread.join()

    def raise_trouble(self) -> None:
        """Raise what a tick met since the last call: it spoils the run in progress."""
        for slot in list(self._trouble):
            raise self._trouble.pop(slot)

    def forget_trouble(self) -> None:
        self._trouble.clear()

    def _keep_ticking(self, slot: Slot) -> None:
        while not self._cut_if_tripped() and not self._stopped.wait(TICK_SECONDS):
            if slot.busy.acquire(blocking=False):
                try:
                    if slot.prepared and slot not in self._trouble:
                        slot.call(slot.driver.tick)
                except (BenchFault, BadSetting) as error:
                    self._trouble[slot] = error
                except LabagentError as error:
                    self._clock.raise_alarm(error)
                finally:
                    slot.busy.release()

    def _cut_if_tripped(self) -> bool:
        tripped = isinstance(self._clock.alarm, Unsafe)
        if tripped and self._cutting.acquire(blocking=False):
            cut_power([slot for slot in reversed(self._slots) if slot.claimed])
        return tripped
