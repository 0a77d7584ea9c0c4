"""Profiles: data files that hold a model's commands, so that a campaign file need not."""

import re
from pathlib import Path
from typing import Any, cast

from pydantic import Field, create_model

from labagent.devices import merged
from labagent.errors import InputError, suggest
from labagent.files import read_toml
from labagent.home import home
from labagent.instrument.tables import Binding, Guard, Reading
from labagent.knob import CheckedValue, Knob
from labagent.schema import Table, listed, parse, within

Raw = dict[str, Any]
# The table of a campaign file: its model, and the table of a profile that has its presets.
_SECTIONS: dict[str, tuple[type[Table], str]] = {
    "set": (Binding, "set"),
    "read": (Reading, "read"),
    "guards": (Guard, "read"),
}
_PLACE = re.compile(r"\{(\w+)\}")
_LEFT_OUT = object()


class Parameter(Knob):
    about: str = ""
    default: CheckedValue | None = None
    optional: bool = False


class Profile(Table):
    device: Raw = Field(default_factory=dict)
    parameters: dict[str, Parameter] = Field(default_factory=dict)
    set: dict[str, Raw] = Field(default_factory=dict)
    read: dict[str, Raw] = Field(default_factory=dict)


def keys_of(model: type[Table]) -> type[Table]:
    """A table with the same keys and any values: those can be judged only once the profile is merged in."""
    keys: Raw = dict.fromkeys(model.model_fields, (Any, None))
    return create_model(f"{model.__name__}Keys", __base__=Table, **keys)


def with_profile(table: Raw, base: Path, shipped: Path) -> Raw:
    """The device's table as if its profile's commands had been written into it."""
    if not isinstance(name := table.get("profile"), str):
        return table
    with within("profile"):
        path = _find(name, base, shipped)
        with within(path):
            profile = parse(Profile, read_toml(path))
    whole = merged(profile.device, table)
    for key, order in (("prepare", (profile.device, table)), ("safe", (table, profile.device))):
        if key in table:
            whole[key] = [step for source in order for step in cast(list[Any], listed(source.get(key, [])))]
    for section in _SECTIONS:
        if isinstance(entries := whole.get(section), dict):
            whole[section] = _expand_section(section, entries, profile)
    return whole


def _find(name: str, base: Path, shipped: Path) -> Path:
    if name.endswith(".toml"):
        return base / name
    paths = {path.stem: path for folder in (shipped, home("profiles")) for path in folder.glob("*.toml")}
    if name.lower() not in paths:
        raise InputError(f"unknown profile '{name}', and not a .toml file; {suggest(name, sorted(paths))}")
    return paths[name.lower()]


def _expand_section(section: str, entries: Raw, profile: Profile) -> Raw:
    model, source = _SECTIONS[section]
    presets: dict[str, Raw] = getattr(profile, source)
    expanded: Raw = {}
    for name, entry in entries.items():
        if isinstance(entry, dict) and ("use" in entry or (presets and not {"write", "query", "address"} & {*entry})):
            with within(f"{section}.{name}"):
                entry = _expand(entry, presets, profile.parameters, model)
            expanded |= {key: extra for key, extra in entry.pop("brings", {}).items() if key not in expanded}
        expanded[name] = entry
    return expanded


def _expand(entry: Raw, presets: dict[str, Raw], parameters: dict[str, Parameter], model: type[Table]) -> Raw:
    if "use" not in entry and len(presets) > 1:
        raise InputError(f"say what it is with use; {suggest('', presets)}")
    use = str(entry.get("use", next(iter(presets), "")))
    if use not in presets:
        raise InputError(f"use: the profile has no '{use}'; {suggest(use, presets)}")
    needed = {name: parameters[name] for name in _PLACE.findall(str(presets[use])) if name in parameters}
    for key in entry.keys() - {"use", *needed, *model.model_fields}:
        raise InputError(f"unknown key '{key}'; {suggest(key, ['use', *needed, *model.model_fields])}")
    values = {name: _argument(name, parameter, entry) for name, parameter in needed.items()}
    own = {key: value for key, value in entry.items() if key != "use" and key not in needed}
    return merged(_fill(presets[use], values), _fill(own, values))


def _argument(name: str, parameter: Parameter, entry: Raw) -> object:
    value = entry.get(name, parameter.default)
    about = f" ({parameter.about})" if parameter.about else ""
    if value is None and not parameter.optional:
        raise InputError(f"give {name}{about}")
    if value is not None and value not in parameter:
        allowed = parameter.values or f"{parameter.low} to {parameter.high}"
        raise InputError(f"{name}{about} cannot be {value!r}; it takes {allowed}")
    return _LEFT_OUT if value is None else value


def _fill(node: Any, values: Raw) -> Any:
    """Put parameters in their places. A step or a table that uses one that was left out is dropped."""
    if isinstance(node, list):
        return [filled for item in node if (filled := _fill(item, values)) is not _LEFT_OUT]
    if isinstance(node, dict):
        table = {key: _fill(item, values) for key, item in node.items()}
        if any(table[key] is _LEFT_OUT and isinstance(item, str) for key, item in node.items()):
            return _LEFT_OUT
        return {key: item for key, item in table.items() if item is not _LEFT_OUT and key != "only_with"}
    if not isinstance(node, str):
        return node
    if any(values.get(name) is _LEFT_OUT for name in _PLACE.findall(node)):
        return _LEFT_OUT
    if (whole := _PLACE.fullmatch(node)) and whole[1] in values:
        return values[whole[1]]
    return _PLACE.sub(lambda place: str(values.get(place[1], place[0])), node)
