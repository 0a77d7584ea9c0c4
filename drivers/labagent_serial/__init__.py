"""Boards on a serial console."""

from labagent.plugins import Catalogue, hookimpl


@hookimpl
def labagent_drivers() -> Catalogue:
    return {"serial": "labagent_serial.driver:SerialDriver"}
