"""Writing commands for the phone's shell, and reading its replies."""

import functools
import re
import shlex
from collections.abc import Iterable
from importlib import resources

Texts = dict[str, str]
"""What each node holds. phone.sh lists the kinds of node."""

NEXT_SECTION = "record section"
SECTION = "\x1esection\x1f"
IMPORT_LIBRARY = '. "$(dirname "$0")/phone.sh"'
"""The first line of a job that needs the library's functions."""
_WILDCARD = re.compile(r"(\*|\?|\[[\w!-]+\])", re.ASCII)


@functools.cache
def source(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def call(function: str, *arguments: object) -> str:
    """A command whose arguments stay text, whatever they hold."""
    return shlex.join([function, *map(str, arguments)])


def globs(patterns: Iterable[str]) -> str:
    """Words in which the wildcards work and all else stays text."""
    return " ".join(
        "".join(part if index % 2 else shlex.quote(part) for index, part in enumerate(_WILDCARD.split(pattern)))
        for pattern in patterns
    )


def assign(**variables: object) -> str:
    return " ".join(f"{name}={shlex.quote(str(value))}" for name, value in variables.items())


def lines(*commands: str) -> str:
    return "\n".join(filter(None, commands))


def records(reply: str) -> Texts:
    entries = (entry.partition("\x1f") for entry in reply.split("\x1e")[1:])
    return {key: text for key, _, text in entries}
