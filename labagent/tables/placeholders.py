"""Numbers that test programs write where they have no reading, such as -999."""

import logging

import numpy as np

from labagent.knob import Floats

_NINES = [float("9" * digits + tail) for digits in range(3, 11) for tail in ("", ".9", ".99", ".999", ".25")]
_NEVER_MEANT = [-nines for nines in _NINES]
_FULL_SCALE = [2**15 - 1, -(2**15), 2**16 - 1, 2**31 - 1, -(2**31), 2**32 - 1, 1e30, -1e30]
PLACEHOLDERS = np.array([*_NEVER_MEANT, *_NINES, *_FULL_SCALE, -99, -99.9, -99.99, -1])
MOST_LEVELS = 256
log = logging.getLogger(__name__)


def without_placeholders(name: str, numbers: Floats, is_reading: bool) -> Floats:
    """NaN for each that stands apart from the rest of its column.

    A knob may well be set to -1 or 65535, so those count only among readings, or more values than a knob lists.
    """
    if not np.isin([np.fmin.reduce(numbers), np.fmax.reduce(numbers)], PLACEHOLDERS).any():
        return numbers
    is_suspect = np.isin(numbers, PLACEHOLDERS)
    rest = numbers[~is_suspect & ~np.isnan(numbers)]
    low, high = (rest.min(), rest.max()) if len(rest) else (0.0, 0.0)
    for suspect in np.unique(numbers[is_suspect]):
        if suspect == -1:  # it is also an everyday number
            stands_apart = low > 0
        else:
            stands_apart = suspect < 0 < low or max(low - suspect, suspect - high) > (high - low) / 2
        never_meant = suspect in _NEVER_MEANT and (is_reading or -suspect not in numbers)  # not a sweep's two ends
        if stands_apart and (never_meant or len(np.unique(rest)) > (2 if is_reading else MOST_LEVELS)):
            log.warning(
                "column '%s': %.13g stands apart from the other values, and is read as missing; "
                "if it is a true value, write a slightly different one",
                name,
                suspect,
            )
            numbers = np.where(numbers == suspect, np.nan, numbers)
    return numbers
