"""Tables of a campaign file, with errors that name the key and the remedy."""

import datetime as dt
import functools
import re
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, Literal, TypeVar, cast, get_args, get_origin

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictInt,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails, PydanticCustomError

from labagent.errors import InputError, suggest

MAX_NESTING = 32
TOO_DEEP = f"is nested too deeply; tables and lists may go {MAX_NESTING} deep"
_SECONDS_PER_UNIT = {"ms": 0.001} | {
    spelling: seconds
    for spellings, seconds in (
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
    )
    for spelling in spellings.split()
}
_AMOUNT = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([a-z]+)\s*")


def _seconds(duration: object) -> object:
    if isinstance(duration, dt.timedelta):
        return duration.total_seconds()
    if not isinstance(duration, str | bool):
        return duration
    text = str(duration).lower()
    amounts, leftover = _AMOUNT.findall(text), _AMOUNT.sub("", text)
    if leftover or not amounts or any(unit not in _SECONDS_PER_UNIT for _, unit in amounts):
        raise ValueError(f"{duration!r} is not a duration; write it like '500ms', '90s', '45m' or '1h30m'")
    return sum(float(amount) * _SECONDS_PER_UNIT[unit] for amount, unit in amounts)


Seconds = Annotated[float, BeforeValidator(_seconds), Field(ge=0, allow_inf_nan=False)]
"""A duration: a number of seconds, or text such as "1h30m"."""


def plain(value: object) -> Any:
    """NumPy's scalars as Python's."""
    return value.item() if isinstance(value, np.generic) else value


def plain_table(content: Any, depth: int = 0) -> Any:
    """A copy in plain dicts, lists and scalars."""
    if depth > MAX_NESTING:
        raise InputError(TOO_DEEP)
    if isinstance(content, Mapping):
        return {key: plain_table(value, depth + 1) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [plain_table(value, depth + 1) for value in content]
    return plain(content)


def listed(given: object) -> object:
    """One item stands for a list of it."""
    return given if isinstance(given, list | tuple) else [given]


Whole = Annotated[StrictInt, BeforeValidator(plain)]
Expressions = Annotated[list[str], Field(max_length=1000), BeforeValidator(listed)]


class Table(BaseModel):
    """A table that refuses unknown keys. A validator reports a problem by raising ValueError."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, table: Any) -> Any:
        if isinstance(table, dict) and cls.model_config.get("extra") == "forbid":
            valid = [field.alias or name for name, field in cls.model_fields.items()]
            for key in table:
                if key not in valid:
                    details = {"key": key, "remedy": suggest(str(key), valid)}
                    raise PydanticCustomError("unknown_key", "unknown key; {remedy}", details)
        return table

    @field_validator("*", mode="before")
    @classmethod
    def _take_a_choice_in_any_case(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[info.field_name or ""].annotation
        choices = get_args(kind) if isinstance(value, str) and get_origin(kind) is Literal else ()
        return next((choice for choice in choices if str(choice).lower() == value.lower()), value)


T = TypeVar("T")
_adapter = functools.cache(TypeAdapter)
TableT = TypeVar("TableT", bound=Table)


def parse(model: type[TableT], table: object, key: str = "") -> TableT:
    """Validate `table`, which stands at the dotted `key` of its file."""
    try:
        return model.model_validate(table)
    except ValidationError as error:
        raise InputError(_describe(error.errors()[0], key)) from None


def _describe(error: ErrorDetails, key: str) -> str:
    path = [key, *map(str, error["loc"])]
    message = error["msg"].removeprefix("Value error, ")
    match error["type"]:
        case "unknown_key":
            path.append(str(error["ctx"]["key"]))
        case "missing":
            message = "is missing; add it"
        case "model_type" | "dict_type":
            message = f"should be a table, not {error['input']!r:.60}"
        case kind if kind != "value_error":
            message = f"{message.removeprefix('Input ')}, not {error['input']!r:.60}"
    dotted = ".".join(filter(None, path))
    return f"{dotted}: {message}" if dotted else message


def rebuild(kind: type[T], stored: object) -> T | None:
    """The dataclass that was stored as JSON, if one was."""
    return None if stored is None else cast(T, _adapter(cast(Hashable, kind)).validate_python(stored))


@contextmanager
def within(place: object) -> Iterator[None]:
    """Put `place`, a file or a key, in front of any InputError."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}" if place else str(error)) from None
