"""Keeping the values of a device's `env` table out of the journal, the log, the report and notifications."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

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


def secrets_of(device: Mapping[str, Any]) -> list[str]:
    return list(map(str, device["env"].values())) if isinstance(device.get("env"), Mapping) else []


def public_device(device: Mapping[str, Any]) -> dict[str, Any]:
    """A device's table with its `env` values blanked, also where its other keys quote them."""
    if not (secrets := secrets_of(device)):
        return dict(device)
    hide = hider(secrets)

    def clean(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: clean(each) for key, each in value.items()}
        return list(map(clean, value)) if isinstance(value, list) else hide(value) if isinstance(value, str) else value

    cleaned = {key: value if key == "driver" else clean(value) for key, value in device.items()}
    return cleaned | {"env": dict.fromkeys(device["env"], HIDDEN)}


def public_table(table: Mapping[str, Any]) -> dict[str, Any]:
    """A campaign file's keys, or a bench's, fit to be stored."""
    public = dict(table)
    for key, make_public in (("devices", public_device), ("benches", public_table)):
        if key in table:
            public[key] = {name: make_public(each) for name, each in table[key].items()}
    return public


def public_text(text: str) -> str:
    """A campaign file, unless it mentions `env`: TOML spells a value in many ways, and a comment may keep one."""
    return "" if re.search(r"\benv\b", text) else text
