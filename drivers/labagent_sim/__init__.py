"""Simulated devices: a phone and a chip."""

from pathlib import Path

from labagent.plugins import Catalogue, hookimpl


@hookimpl
def labagent_drivers() -> Catalogue:
    return {"sim": "labagent_sim.driver:Simulator"}


@hookimpl
def labagent_examples() -> Catalogue:
    return {path.stem: path for path in Path(__file__).with_name("examples").glob("*.toml")}


@hookimpl
def labagent_samples() -> Catalogue:
    return {"chip": "labagent_sim.sample:chip_sample"}
