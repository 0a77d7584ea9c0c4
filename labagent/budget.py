"""When a campaign ends."""

import datetime as dt
from typing import Annotated

from pydantic import BeforeValidator, Field, StrictInt

from labagent.schema import Seconds, Table


def _moment(value: object) -> dt.time | dt.datetime:
    text = str(value).strip().upper()
    for spelling in ("%H:%M", "%H:%M:%S", "%I:%M %p", "%I:%M%p", "%I %p", "%I%p"):
        try:
            return dt.datetime.strptime(text, spelling).time()
        except ValueError:
            continue
    if ":" in text:
        try:
            return dt.datetime.fromisoformat(text)
        except ValueError:
            pass
    raise ValueError(f"{value!r} is not a time; write it like '07:30' or '2030-01-31 07:30'")


class Budget(Table):
    """Whichever ends first; confirmation is included."""

    runs: StrictInt | None = Field(None, ge=1)
    time: Seconds | None = Field(None, gt=0)
    until: Annotated[dt.time | dt.datetime, BeforeValidator(_moment)] | None = None

    def deadline(self, now: float) -> float | None:
        """`until` as an absolute time; a time of day is its next occurrence after `now`."""
        if not isinstance(self.until, dt.time):
            return self.until.timestamp() if self.until else None
        today = dt.datetime.combine(dt.date.fromtimestamp(now), self.until)
        return (today if today.timestamp() > now else today + dt.timedelta(days=1)).timestamp()
