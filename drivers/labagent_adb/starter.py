"""`labagent init --adb`: a campaign file for the phone that is plugged in."""

import json
from typing import Any

import jinja2

from labagent.clock import Clock
from labagent.errors import InputError
from labagent_adb.config import AdbConfig
from labagent_adb.connection import Connection
from labagent_adb.custody import refuse_if_held
from labagent_adb.link import Link
from labagent_adb.shell import source
from labagent_adb.survey import survey


def campaign_for(serial: str | None) -> str:
    config = AdbConfig()
    link = Link(config.adb, Clock(), config.timeout)
    connection = Connection(link, serial, config.boot_timeout)
    try:
        properties = connection.open()
        refuse_if_held(link, unless_ours=False)
        phone = survey(link, config)
    finally:
        connection.release_root()
    if not phone.tunables:
        raise InputError(f"{link.serial} has none of the known tunables; bind its nodes by hand under `set`")
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    environment.filters["toml"] = to_toml
    return environment.from_string(source("starter.toml.j2")).render(
        phone=phone, serial=link.serial, model=properties.get("ro.product.model") or link.serial
    )


def to_toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {to_toml(inner)}" for key, inner in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)
