"""Keeping the values of `env` tables out of messages, which reach the journal, the report and notifications."""

import json
import re
from collections.abc import Callable, Iterable

HIDDEN = "[hidden]"
SHORTEST_SECRET = 4  # a value such as "1" would blank out half of every message


def hider(secrets: Iterable[str]) -> Callable[[str], str]:
    """Blanks each secret where a text quotes it, or a line of it, whole."""
    values = {*secrets}
    spellings = {each for value in values for each in (value, repr(value)[1:-1], json.dumps(value)[1:-1])}
    spellings |= {" ".join(line.split()) for value in values for line in value.splitlines()}
    long_first = sorted((each for each in spellings if len(each) >= SHORTEST_SECRET), key=len, reverse=True)
    pattern = re.compile("|".join(map(re.escape, long_first)))
    return lambda text: pattern.sub(HIDDEN, text) if long_first else text
