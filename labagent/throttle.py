"""Side work that must never slow the runs down."""

import time
from collections.abc import Callable

MOST_OF_THE_TIME = 0.05


class Throttle:
    """Does something at most every `seconds`, and less often if it proves costly."""

    def __init__(self, seconds: float, first_after: float = 0.0) -> None:
        self._seconds = seconds
        self._due = time.monotonic() + first_after

    def run(self, action: Callable[[], object]) -> None:
        if (began := time.monotonic()) >= self._due:
            action()
            ended = time.monotonic()
            self._due = ended + max(self._seconds, (ended - began) / MOST_OF_THE_TIME)
