"""A bench's time. Every wait goes through it, so that any wait can be cut short or simulated."""

import threading
import time

from labagent.errors import LabagentError, Unsafe


class Clock:
    def __init__(self) -> None:
        self.simulated = False
        """True when every device of the bench is simulated: waits then take no real time."""
        self.winding_down = False
        """True while the devices are being put back: nothing interrupts that."""
        self.alarm: LabagentError | None = None
        self.skipped = 0.0
        self._woken = threading.Event()

    def now(self) -> float:
        return time.time() + self.skipped

    def skip(self, seconds: float) -> None:
        """Let simulated time pass. A real clock ignores this."""
        if self.simulated:
            self.skipped += max(seconds, 0.0)

    def sleep(self, seconds: float) -> None:
        """Raises the alarm as soon as there is one. `sleep(0)` only checks for it."""
        if self.simulated:
            self.skip(seconds)
        elif self.winding_down:
            time.sleep(seconds)
        elif seconds > 0:
            self._woken.wait(seconds)
        if self.alarm and not self.winding_down:
            raise self.alarm

    def raise_alarm(self, alarm: LabagentError) -> None:
        """From any thread: end the wait in progress, and every later one."""
        if not isinstance(self.alarm, Unsafe):
            self.alarm = alarm
        self._woken.set()


def duration(seconds: float) -> str:
    minutes, hours = seconds / 60, seconds / 3600
    return f"{hours:.1f} h" if hours >= 1.5 else f"{minutes:.0f} min" if minutes >= 2 else f"{seconds:.3g} s"
