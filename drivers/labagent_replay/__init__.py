"""A table of real measurements as a device."""

from labagent.plugins import Catalogue, hookimpl


@hookimpl
def labagent_drivers() -> Catalogue:
    return {"replay": "labagent_replay.driver:Replay"}
