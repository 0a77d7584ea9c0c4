"""Keeping the values of `env` tables off a page that gets passed around."""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

from labagent.driver import Device, Identity
from labagent.journal import Event
from labagent.record import Record
from labagent.secrecy import HIDDEN, hider


def without_secrets(record: Record) -> Record:
    """A program that fails may quote its environment, so messages and identities are cleaned too."""
    table, text = record.problem.table, record.campaign_text
    hide = hider(_env_values(table))

    def clean(content: Any) -> Any:
        if isinstance(content, dict):
            return {key: clean(each) for key, each in content.items()}
        if isinstance(content, list):
            return list(map(clean, content))
        return hide(content) if isinstance(content, str) else content

    def clean_device(device: Device) -> Device:
        return replace(device, identity=Identity(**clean(asdict(device.identity))), bindings={}, snapshot={})

    def clean_event(event: Event) -> Event:
        """An ending begins with its kind, which must stay legible whatever the values are."""
        kind, colon, _ = event.message.partition(": ") if event.kind == "end" else ("", "", "")
        return replace(event, message=kind + colon + clean(event.message.removeprefix(kind + colon)))

    # TOML has many ways to write a value, and a comment may hold an old one: such a file is shown as parsed.
    if not text or re.search(r"\benv\b", text) or any(_env_values(table)):
        text = json.dumps(clean(_without_env(table)), indent=2, ensure_ascii=False)
    if not any(_env_values(table)):
        return replace(record, campaign_text=text)
    return replace(
        record,
        campaign_text=text,
        progress=replace(record.progress, result=replace(record.result, why=clean(record.result.why))),
        benches={
            bench: {name: clean_device(each) for name, each in found.items()} for bench, found in record.benches.items()
        },
        runs=[replace(run, why=clean(run.why)) if run.why else run for run in record.runs],
        events=list(map(clean_event, record.events)),
    )


def _env_values(content: Any, inside: bool = False) -> Iterator[str]:
    if isinstance(content, dict):
        for key, each in content.items():
            yield from _env_values(each, inside or _is_env(key, each))
    elif isinstance(content, list):
        for each in content:
            yield from _env_values(each, inside)
    elif inside:
        yield str(content)


def _without_env(content: Any) -> Any:
    if isinstance(content, dict):
        return {
            key: dict.fromkeys(each, HIDDEN) if _is_env(key, each) else _without_env(each)
            for key, each in content.items()
        }
    return list(map(_without_env, content)) if isinstance(content, list) else content


def _is_env(key: str, content: Any) -> bool:
    return key == "env" and isinstance(content, dict)
