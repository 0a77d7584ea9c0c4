"""Reading the files that users write by hand."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

from labagent.errors import InputError
from labagent.schema import MAX_NESTING, TOO_DEEP

MAX_FILE_BYTES = 4_000_000
_DEEP_KEY = re.compile(rf"^[ \t\[]*+(?:[\w-]++\.){{{MAX_NESTING}}}", re.MULTILINE)  # tomllib would take minutes


def read_small_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"a file of this kind may have {MAX_FILE_BYTES:,} bytes; this one has more")
    return content


def read_toml(path: Path) -> dict[str, Any]:
    try:
        text = re.sub(r"\r\n?", "\n", read_small_file(path).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text; save it as UTF-8") from None
    if _DEEP_KEY.search(text):
        raise InputError(TOO_DEEP)
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"is not valid TOML: {error}{_hint(str(error), text)}") from None
    except RecursionError:
        raise InputError(TOO_DEEP) from None


def _hint(error: str, text: str) -> str:
    if "\\" in error or "hex" in error:
        return "; put text with backslashes in 'single quotes'"
    if not (place := re.search(r"line (\d+), column (\d+)", error)):
        return ""
    line, column = map(int, place.groups())
    rest = text.split("\n")[line - 1][column - 1 :]
    if not rest[:1].isascii():  # such as a word processor's quotation mark or space
        return f"; there stands a {unicodedata.name(rest[0], 'strange character')}: retype it, or quote the key"
    if rest.startswith("```"):
        return "; remove the lines of backticks"
    if "Invalid value" in error and rest[:1].isalpha():
        return '; text needs "quotes", and true and false are in lower case'
    return '; a time or a number with a unit needs "quotes"' if re.match(r"[A-Za-z%:]", rest) else ""
