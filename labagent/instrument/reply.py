"""Turning a reply into a value. Whatever is not clearly one value raises ValueError."""

import math
import re
from decimal import Decimal

from labagent.problem import OVERLOAD

LONGEST_NUMBER = 200
_DECIMAL = re.compile(r"([+-]?(?:\d++\.?\d*+|\.\d+)(?:[eE][+-]?\d{1,3})?)\s*(\S*)", re.ASCII)
_IN_BASE = {
    16: re.compile(r"(?i)(0x|#h)?([0-9a-f]+)"),
    8: re.compile(r"(?i)(#q)([0-7]+)"),
    2: re.compile(r"(?i)(0b|#b)?([01]+)"),
}
_NO_NUMBER = re.compile(r"(?i)[+-]?(?:nan|n?inf|infinity|ovld|overload|\*{3,})")
_HEADER = re.compile(r"([:*]?[A-Za-z][\w:]*?)(?:\s*=\s*|:?\s+)(\S.*)")
_FIELD = re.compile(r'[,;]((?:[^,;"]|"[^"]*+"?)*+)')
_TRUTH = {"ON": True, "YES": True, "TRUE": True, "OFF": False, "NO": False, "FALSE": False}
_POWERS = {"f": -15, "p": -12, "n": -9, "u": -6, "µ": -6, "μ": -6, "m": -3, "k": 3, "g": 9, "t": 12}


def _units(*spellings: str) -> dict[str, str]:
    return {spelling: same.split()[0] for same in spellings for spelling in same.split()}


_SCALED = _units("v vdc vac vpp vrms", "a adc aac arms", "w", "s sec", "j", "f", "h", "ui", "hz", "ohm ohms ω", "bps")
_UNSCALED = _units("db", "dbm", "dbc", "dbv", "% pct", "ppm", "c °c degc cel", "K", "deg °")


def clean(reply: str) -> str:
    return reply.replace("\0", "").strip()


def fields(reply: str) -> list[str]:
    return _FIELD.findall(f",{reply}")


def word(reply: str, query: str = "") -> str:
    """The reply without quotes, and without a header that repeats the query."""
    reply = clean(reply)
    if (header := _HEADER.fullmatch(reply)) and _repeats(header[1], query):
        reply = header[2]
    return reply[1:-1] if len(reply) > 1 and reply[0] == reply[-1] and reply[0] in "'\"" else reply


def number(text: str, base: int = 10, unit: str = "", into: str = "") -> float:
    """NaN for an overload. A bare number is in `unit`; the result is in `into`, or else has no prefix."""
    text = text.strip()
    if len(text) > LONGEST_NUMBER:
        raise ValueError("it is too long to be one number")
    for radix, prefixed in _IN_BASE.items():
        if (digits := prefixed.fullmatch(text)) and (radix == base or (base == 10 and digits[1])):
            return int(digits[2], radix)
    if base != 10:
        raise ValueError(f"it is not a number in base {base}")
    if _NO_NUMBER.fullmatch(text):
        return math.nan
    if not (match := _DECIMAL.fullmatch(text)):
        raise ValueError("it is not one number")
    amount = Decimal(match[1])
    if abs(amount) >= Decimal(str(OVERLOAD)):
        return math.nan
    if unit := match[2] or unit:
        return float(amount.scaleb(power(unit, into)))
    return int(amount) if match[1].lstrip("+-").isdigit() else float(amount)


def truth(text: str) -> bool:
    if text.upper() in _TRUTH:
        return _TRUTH[text.upper()]
    if math.isnan(amount := number(text)):
        raise ValueError("it is neither true nor false")
    return amount != 0


def same_word(one: str, other: str) -> bool:
    """SCPI answers "SIN" to "SINusoid"."""
    one, other = sorted((one.upper(), other.upper()), key=len)
    short = other[:3] if other[3:4] in tuple("AEIOU") else other[:4]
    return one == other or (other.isalpha() and len(other) > 4 and one == short)


def power(unit: str, into: str = "") -> int:
    """The power of ten that takes an amount from one unit to the other."""
    if not (given := _split(unit)):
        if unit.lower() == into.lower():
            return 0
        raise ValueError(f"{unit!r} is not a known unit; declare it as the metric's unit")
    if not (wanted := _split(into)):
        return given[0]
    if given[1] != wanted[1]:
        raise ValueError(f"it is in {unit}, not in {into}")
    return given[0] - wanted[0]


def _split(unit: str) -> tuple[int, str] | None:
    lower = unit if unit == "K" else unit.lower()  # a lone k is a prefix
    if base := _SCALED.get(lower) or _UNSCALED.get(lower):
        return 0, base
    if lower[:1] not in _POWERS or lower[1:] not in _SCALED:
        return None
    base = _SCALED[lower[1:]]
    # IEEE 488.2 has no lower case: MV is a millivolt, but MHZ and MOHM are mega.
    mega = unit[0] == "M" and base in ("hz", "ohm", "bps")
    return 6 if mega else _POWERS[lower[0]], base


def _repeats(header: str, query: str) -> bool:
    """A header that names something else is another query's reply, or an error message."""
    said, asked = _keywords(header), _keywords(query.rpartition(";")[2].partition("?")[0])
    return bool(said and asked) and (asked[-1] in said or said[-1] in asked)


def _keywords(header: str) -> list[str]:
    generic = {"DC", "AC", "LEV", "IMM"}
    return [key for name in re.findall("[A-Za-z]+", header) if (key := name[:3].upper()) not in generic]
