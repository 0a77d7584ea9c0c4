"""Numbers, values and times as a page spells them."""

import datetime as dt
import math
from collections.abc import Iterable

from labagent.knob import Value
from labagent.result import Interval

NOTHING = "–"


def number(amount: float | None, digits: int = 4) -> str:
    if amount is None or not math.isfinite(amount):
        return NOTHING
    return f"{amount:.0f}" if 10**digits <= abs(amount) + 0.5 < 1e9 else f"{amount + 0.0:.{digits}g}"


def value(knob_value: Value | None) -> str:
    """A knob's value, as a campaign file would spell it."""
    if isinstance(knob_value, bool):
        return str(knob_value).lower()
    if isinstance(knob_value, float):
        return number(knob_value, 6)
    return NOTHING if knob_value is None else str(knob_value)


def span(interval: Interval | None, digits: int = 4) -> str:
    return " to ".join(number(end, digits) for end in interval) if interval else ""


def count(amount: int, noun: str, plural: str = "") -> str:
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def listing(names: Iterable[str], most: int = 6) -> str:
    every = list(names)
    *first, last = every if len(every) <= most + 1 else [*every[:most], f"{len(every) - most:,} more"]
    return f"{', '.join(first)} and {last}" if first else last


def shorten(text: str, most: int) -> str:
    """Cut out the middle: long names tend to differ at their ends."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"


def moment(timestamp: float) -> str:
    return dt.datetime.fromtimestamp(timestamp).astimezone().strftime("%Y-%m-%d %H:%M %Z")


def better(minimize: bool) -> str:
    return f"{'lower' if minimize else 'higher'} is better"


def time_unit(longest: float) -> tuple[str, float]:
    """The unit for an axis of this many seconds, and its length in seconds."""
    return ("hours", 3600) if longest >= 5400 else ("minutes", 60) if longest >= 120 else ("seconds", 1)
