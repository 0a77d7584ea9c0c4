"""Any program as a device."""

from pathlib import Path

from labagent.plugins import Catalogue, hookimpl


@hookimpl
def labagent_drivers() -> Catalogue:
    return {"command": "labagent_command.driver:Command"}


@hookimpl
def labagent_examples() -> Catalogue:
    return {"compress": Path(__file__).with_name("examples") / "compress.toml"}
