"""Instruments over VISA."""

from pathlib import Path

from labagent.plugins import Catalogue, hookimpl


@hookimpl
def labagent_drivers() -> Catalogue:
    return {"visa": "labagent_visa.driver:VisaDriver"}


@hookimpl
def labagent_examples() -> Catalogue:
    return {path.stem: path for path in Path(__file__).with_name("examples").glob("*.toml")}
