"""Reading stock between the phone's own boosts, each of which rewrites nodes for a few seconds."""

import logging
import statistics

from labagent_adb.link import Link
from labagent_adb.shell import Texts
from labagent_adb.spelling import tidy
from labagent_adb.steady import services
from labagent_adb.throttling import is_limit

log = logging.getLogger(__name__)
LOOKS = 6
"""In the time of one boost."""
BOOSTS = 3
"""How many boosts in a row are waited out."""


def at_rest(link: Link, texts: Texts, boost_time: float) -> Texts:
    """What the files among `texts` hold between boosts: they are watched until none has changed for `boost_time`."""
    seen = {node: [texts[node]] for node in _boostable(link, texts)} if boost_time else {}
    if seen:
        log.info("reading stock: waiting until the phone's nodes have been still for %g s", boost_time)
    for _ in range(BOOSTS * LOOKS):
        if all(history[-1 - LOOKS :] == [history[-1]] * (LOOKS + 1) for history in seen.values()):
            break
        link.clock.sleep(boost_time / LOOKS)
        now = link.read(seen)
        for node, history in seen.items():
            history.append(tidy(node, now[node]) if node in now else history[-1])
    return {node: _resting(node, history) for node, history in seen.items()}


def _boostable(link: Link, texts: Texts) -> list[str]:
    """A kernel boosts only limits, and not one that is at the hardware's own. Android's daemons boost anything."""
    hardware = {
        node: node.replace("/scaling_", "/cpuinfo_") for node in texts if is_limit(node) and "/scaling_" in node
    }
    bounds, daemons = link.read(hardware.values()), services(link)
    return [
        node
        for node, text in texts.items()
        if node.startswith("/") and (daemons or is_limit(node)) and bounds.get(hardware.get(node, "")) != text
    ]


def _resting(node: str, history: list[str]) -> str:
    if is_limit(node) and all(map(str.isdecimal, history)):
        return (min if node.endswith("min_freq") else max)(history, key=int)
    return statistics.mode(history[-1 - LOOKS :])
