"""What stays the same in every run: the screen, and the daemons that the user wants stopped."""

import re

from labagent.errors import InputError, suggest
from labagent_adb.config import AdbConfig, Screen
from labagent_adb.found import Found
from labagent_adb.link import Link
from labagent_adb.shell import Texts

NEVER_MS = 2**31 - 1
BRIGHTNESS, AUTOMATIC = "setting:system/screen_brightness", "setting:system/screen_brightness_mode"


def discover(link: Link, config: AdbConfig, found: Found) -> None:
    wanted = _screen(config.screen) | {f"service:{name}": "stopped" for name in config.stop_services}
    stock = link.read(wanted)
    for name in config.stop_services:
        if not stock.get(f"service:{name}"):
            raise InputError(f"stop_services: the phone has no service '{name}'; {suggest(name, services(link))}")
    if stock.keys() < wanted.keys() and "screen" in config.model_fields_set:
        raise InputError('screen: `dumpsys power` or `settings` does not work here; set screen = "as-found"')
    found.held = {node: wanted[node] for node in stock if node not in found.stock}  # a knob has the last word
    found.stock = stock | found.stock
    found.drifting = [BRIGHTNESS] if stock.get(AUTOMATIC) == "1" else []


def services(link: Link) -> list[str]:
    """Those that are running."""
    return re.findall(r"^\[init\.svc\.(.+)\]: \[running\]$", link.run("getprop || true"), re.MULTILINE)


def _screen(screen: Screen) -> Texts:
    if screen.state != "on":
        return {"screen": "off"} if screen.state == "off" else {}
    return {
        BRIGHTNESS: str(screen.brightness),
        AUTOMATIC: "0",
        "setting:system/screen_off_timeout": str(NEVER_MS),
        "screen": "on",
    }
