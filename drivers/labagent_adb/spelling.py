"""Values as a phone's nodes spell them."""

import re
from decimal import Decimal
from typing import Any

from labagent.knob import Value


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
