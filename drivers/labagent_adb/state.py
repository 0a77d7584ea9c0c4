"""The phone as it was found: all that a restore or an export needs, without the campaign file."""

import re
from decimal import Decimal
from typing import Any

from pydantic import BaseModel

from labagent.knob import Value
from labagent_adb.ordering import Pair
from labagent_adb.shell import Texts


class Domain(BaseModel):
    """A clock that the learned policy drives."""

    node: str
    frequencies: list[int]
    cores: list[int]
    governor: str | None = None
    """The node that must say `userspace` first."""


class Found(BaseModel):
    stock: Texts = {}
    """Every node that may be written."""
    unreadable: list[str] = []
    drifting: list[str] = []
    """Nodes that the phone changes by itself at stock, so that reading them back proves nothing."""
    bound: dict[str, list[str]] = {}
    """The nodes of each knob and condition."""
    needs: dict[str, tuple[str, str]] = {}
    """Nodes that exist only while a governor node holds a certain name."""
    pairs: list[Pair] = []
    held: Texts = {}
    """What stays the same in every run, stock runs included."""
    unplugged: Texts = {}
    """What makes the phone run from its battery."""
    ceilings: dict[str, list[int]] = {}
    """For each cluster's scaling_max_freq, the frequencies that it reaches when nothing throttles it."""
    clusters: list[Domain] = []
    memory: Domain | None = None
    zone: str = ""
    post_boot_flag: str | None = None

    def present(self, target: Texts) -> Texts:
        """Without the tunables of governors that `target` does not choose."""
        absent = {node for node, (governor, name) in self.needs.items() if target.get(governor, name) != name}
        return {node: text for node, text in target.items() if node not in absent}

    def dormant(self, target: Texts) -> Texts:
        """The others, which are written only where their folder outlives its governor."""
        present = self.present(target)
        return {
            node: text
            for node, text in target.items()
            if node not in present and not node.endswith("/scaling_setspeed")  # it stays, but refuses
        }


def tidy(node: str, text: str) -> str:
    """What a node holds, as it would be written: `[mq-deadline] none` is `mq-deadline`."""
    if not node.startswith("/"):
        return text
    chosen = re.search(r"(?:^|\s)\[(\S+)\](?:\s|$)", text)
    return chosen[1] if chosen else " ".join(text.split())


def number(node: str, text: str) -> int | float | None:
    if text == "max" and ".uclamp." in node:
        return 100
    if re.fullmatch(r"[-+]?\d+(\.0*)?", text):
        return int(text.partition(".")[0])
    if re.fullmatch(r"0[xX][\da-fA-F]+", text):
        return int(text, 16)
    return float(text) if re.fullmatch(r"[-+]?\d*\.?\d+([eE][-+]?\d+)?", text) else None


def same(node: str, one: str, other: str | None) -> bool:
    def meaning(text: str) -> list[Any]:
        return [word if (value := number(node, word)) is None else value for word in text.split()]

    return other is not None and meaning(one) == meaning(other)


_BOOLEANS = (("0", "1"), ("N", "Y"), ("false", "true"), ("off", "on"), ("disabled", "enabled"))


def spell(node: str, value: Value, stock: str) -> str:
    """A value as text; true and false in the words that the node itself uses."""
    if isinstance(value, bool):
        usual = ("false", "true") if node.startswith("property:") else ("0", "1")
        return next((words for words in _BOOLEANS if stock in words), usual)[value]
    if isinstance(value, float):
        return f"{Decimal(str(round(value, 2) if '.uclamp.' in node else value)).normalize():f}"
    return str(value)


def understand(node: str, text: str, like: Value) -> Value | None:
    """Text as a value of the same kind as `like`; None if it is no such thing."""
    if isinstance(like, bool):
        return next((bool(words.index(text)) for words in _BOOLEANS if text in words), None)
    return text if isinstance(like, str) else number(node, text)
