"""Commands with places for values, such as "VOLT {value:.3f}"."""

import re
import string
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator

from labagent.errors import InputError
from labagent.knob import Value

# What would end a command, start another or open a quotation, in SCPI or in a shell.
_NOT_PLAIN = re.compile(r"""[^ -~]|[;&|<>$`'"\\?]""")
_BRACES = "write a value as {value} or {value:.3f}, and a brace that is meant as {{ or }}"


def places(template: str) -> set[str]:
    try:
        parts = [part for part in string.Formatter().parse(template) if part[1] is not None]
    except ValueError:
        raise InputError(f"{template!r} has a stray brace; {_BRACES}") from None
    for _, name, style, conversion in parts:
        if not re.fullmatch(r"(?!\d+$)[\w-]+", name or "") or conversion or "{" in (style or ""):
            raise InputError(f"{template!r} has a place that names no value; {_BRACES}")
    return {name for _, name, _, _ in parts if name}


def render(template: str, values: Mapping[str, Value]) -> str:
    rendered = ""
    for text, name, style, _ in string.Formatter().parse(template):
        rendered += text
        if name:
            try:
                rendered += _spell(values[name], style or "")
            except ValueError as error:
                raise InputError(f"{values[name]!r} cannot go into {template!r}: {error}") from None
    return rendered


def _spell(value: Value, style: str) -> str:
    if isinstance(value, str):
        if found := _NOT_PLAIN.search(value):
            raise ValueError(f"{found[0]!r} could start a second command; take it out")
        return format(value, style)
    if isinstance(value, float) and not (value.is_integer() and style.endswith(tuple("bdoxX"))):
        return format(value, style or ".12g")
    return format(int(value), style)


def _command(template: str) -> str:
    if not template.strip() or re.search(r"[^\t -~\xa0-\xff]", template):
        raise ValueError(f"{template!r} should be one line of plain text; give several commands as a list")
    places(template)
    return template


Command = Annotated[str, AfterValidator(_command)]
