"""When a campaign ends."""

import contextlib
import datetime as dt
import math
import statistics
import time
from collections import defaultdict, deque
from typing import Annotated

from pydantic import BeforeValidator, Field, field_validator

from labagent.run import Run
from labagent.schema import Seconds, Table, Whole


def _moment(value: object) -> dt.time | dt.datetime:
    text = str(value).strip().upper()
    for spelling in ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M%p", "%I %p", "%I%p"):
        with contextlib.suppress(ValueError):
            return dt.datetime.strptime(text, spelling).time()
    if ":" in text:
        with contextlib.suppress(ValueError):
            if (moment := dt.datetime.fromisoformat(text)).year > 1970:  # earlier ones may have no timestamp
                return moment
    raise ValueError(f"{value!r} is not a time; write it like '07:30' or '2030-01-31 07:30'")


class Budget(Table):
    """Whichever ends first; confirmation is included."""

    runs: Whole | None = Field(default=None, ge=1)
    time: Seconds | None = Field(default=None, gt=0)
    until: Annotated[dt.time | dt.datetime, BeforeValidator(_moment)] | None = None
    pairs: Whole = Field(default=5, ge=0, le=1000)
    """Pairs of finalist and stock per case, to confirm the winner; 0 leaves it unconfirmed."""

    @field_validator("pairs")
    @classmethod
    def _can_give_an_interval(cls, pairs: int) -> int:
        if pairs == 1:
            raise ValueError("one pair gives no interval; use 2 or more, or 0 for no confirmation")
        return pairs

    def deadline(self, now: float) -> float | None:
        """`until` as an absolute time; a time of day is its next occurrence after `now`."""
        if not isinstance(self.until, dt.time):
            return self.until.timestamp() if self.until else None
        today = dt.datetime.combine(dt.date.fromtimestamp(now), self.until)
        return (today if today.timestamp() > now else today + dt.timedelta(days=1)).timestamp()


class Allowance:
    """What is left of a budget. `time` counts only while the campaign runs; `until` is by the wall clock."""

    def __init__(self, budget: Budget, deadline: float | None, elapsed: float, latest: float) -> None:
        """`elapsed` seconds were spent before, and the last run ended at `latest`."""
        self.budget, self.deadline = budget, deadline
        ahead = max(0.0, latest - time.time())  # a simulated bench runs ahead of the wall clock
        self._ahead: dict[str | None, float] = defaultdict(lambda: ahead, {None: ahead})
        self._origin = self.now() - elapsed
        self._steps: deque[float] = deque(maxlen=200)
        self._quickest: dict[int, float] = {}  # by case: confirmation takes the slow ones too
        self._last_finish = 0.0

    def now(self, bench: str | None = None) -> float:
        return time.time() + self._ahead[bench]

    def skip(self, bench: str, seconds: float) -> None:
        """Simulated time has passed on a bench."""
        self._ahead[bench] += seconds
        self._ahead[None] = max(self._ahead[None], self._ahead[bench])

    def elapsed(self) -> float:
        return self.now() - self._origin

    def seconds_left(self) -> float:
        by_time = self.budget.time - self.elapsed() if self.budget.time else math.inf
        return min(by_time, self.deadline - self.now() if self.deadline else math.inf)

    def runs_left(self, issued: int) -> float:
        """By the count of runs alone."""
        return self.budget.runs - issued if self.budget.runs else math.inf

    def observe(self, run: Run) -> None:
        if run.status != "dropped":
            self._steps.append(run.elapsed - self._last_finish)
            self._quickest[run.case] = min(self._quickest.get(run.case, math.inf), run.finished - run.started)
        self._last_finish = run.elapsed

    def pace(self, benches: int) -> float | None:
        """The seconds from one run's end to the next, lately. One long pause, as for a recharge, does not count."""
        if len(self._steps) < 2:
            return None
        lately = (sum(self._steps) - max(self._steps)) / (len(self._steps) - 1)
        repeated = len(self._steps) >= 2 * len(self._quickest)
        return max(lately, statistics.fmean(self._quickest.values()) / benches if repeated else 0.0, 1e-9)

    def runs_in(self, seconds: float, benches: int) -> float:
        if math.isinf(seconds) or seconds <= 0:
            return max(seconds, 0.0)
        return seconds / pace if (pace := self.pace(benches)) else math.inf

    def expected_seconds(self, told: int, benches: int) -> float | None:
        """Until the budget ends; None if it has no end, or counts runs whose pace is not known yet."""
        left = self.seconds_left()
        if self.budget.runs:
            left = min(left, self.runs_left(told) * pace) if (pace := self.pace(benches)) else math.inf
        return None if math.isinf(left) else max(left, 0.0)
