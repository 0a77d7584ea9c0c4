"""Keeping the values of a device's `env` table out of the journal, the log, the report and notifications."""

import hmac
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from labagent.home import home, write_whole

HIDDEN = "[hidden]"
SHORTEST_SECRET = 4  # a value such as "1" would blank out half of every message
Benches = Mapping[str, Mapping[str, Mapping[str, Any]]]


def hider(secrets: Iterable[str]) -> Callable[[str], str]:
    """Blanks each secret where a text quotes it, or a line of it, whole."""
    values = {*secrets}
    spellings = {each for value in values for each in (value, repr(value)[1:-1], json.dumps(value)[1:-1])}
    spellings |= {" ".join(line.split()) for value in values for line in value.splitlines()}
    long_first = sorted((each for each in spellings if len(each) >= SHORTEST_SECRET), key=len, reverse=True)
    pattern = re.compile("|".join(map(re.escape, long_first)))
    return lambda text: pattern.sub(HIDDEN, text) if long_first else text


def secrets_of(device: Mapping[str, Any]) -> list[str]:
    return list(map(str, _env(device).values()))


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


def env_marks(benches: Benches) -> dict[str, str]:
    """Digests of each `env` value and of its place. Their key stays with this user, so a folder gives no hint."""
    return {_digest(place): _digest(place + value) for place, value in _env_values(benches)}


def changed_env(benches: Benches, marks: Mapping[str, str]) -> list[str]:
    """The places whose value is not the one that was marked. Another user's marks say nothing."""
    return [
        place
        for place, value in _env_values(benches)
        if marks.get(_digest(place)) not in (None, _digest(place + value))
    ]


def _env_values(benches: Benches) -> Iterator[tuple[str, str]]:
    for bench, devices in benches.items():
        for name, device in devices.items():
            for key, value in _env(device).items():
                if value != HIDDEN:
                    yield f"devices.{name}.env.{key} on bench {bench}", str(value)


def _env(device: Mapping[str, Any]) -> Mapping[str, Any]:
    return env if isinstance(env := device.get("env"), Mapping) else {}


def _digest(text: str) -> str:
    if not (path := home("") / "digest-key").exists():
        write_whole(path, os.urandom(32))
    return hmac.new(path.read_bytes(), text.encode(), "sha256").hexdigest()[:20]
