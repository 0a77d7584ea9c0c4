"""The law file: gzipped JSON that holds data only. Whatever loads is checked to fit together."""

import base64
import gzip
import json
import zlib
from pathlib import Path
from typing import Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from labagent.errors import InputError
from labagent.home import write_whole
from labagent.knob import CheckedValue, Knob
from labagent.law.policy import Menu, Sensor
from labagent.schema import Table, parse, within
from labagent.space import Space
from labagent.surrogates.base import Flattening
from labagent.surrogates.network import Network, Singles
from labagent.surrogates.shared import Inputs, SharedNetwork

FORMAT, VERSION = "labagent-law", 1
MAX_BYTES = 256_000_000
GZIP_MAGIC = b"\x1f\x8b"
Across = Literal["mean", "worst"]


class Matrix(Table):
    rows: PositiveInt
    columns: PositiveInt
    data: str
    """Little-endian 32-bit floats, row by row, in base64."""

    @classmethod
    def of(cls, array: Singles) -> Self:
        data = base64.b64encode(array.astype("<f4").tobytes()).decode()
        return cls(rows=array.shape[0], columns=array.shape[1], data=data)

    def array(self) -> Singles:
        numbers = np.frombuffer(base64.b64decode(self.data, validate=True), dtype="<f4")
        return numbers.reshape(self.rows, self.columns).astype(np.float32)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not np.isfinite(self.array()).all():
            raise ValueError("holds a number that is not finite")
        return self


class Answer(Table):
    """What the law says for one subject."""

    policy: list[Matrix]
    """Its layers; none if no condition is known."""
    fixed: list[NonNegativeInt]
    """The choice with the best worst case."""


class PartModel(Table):
    """The shared network, which describes new parts too."""

    quirks: bool
    members: list[list[Matrix]] = Field(min_length=1)
    traits: Matrix
    top: float
    width: float = Field(gt=0)
    floor: float
    error: float = Field(ge=0)

    @classmethod
    def of(cls, network: SharedNetwork) -> Self:
        return cls(
            quirks=network.inputs.quirks,
            members=[list(map(Matrix.of, member.layers)) for member in network.members],
            traits=Matrix.of(network.traits),
            error=network.error,
            **vars(network.flattening),
        )

    def network(self, axes: Space) -> SharedNetwork:
        members = [Network([layer.array() for layer in member], smooth=True) for member in self.members]
        flattening = Flattening(self.top, self.width, self.floor)
        return SharedNetwork(Inputs(axes, self.quirks), members, self.traits.array(), flattening, self.error)


class LawFile(Table):
    target: str
    minimize: bool
    model: str
    knobs: dict[str, Knob] = Field(min_length=1)
    levels: dict[str, list[CheckedValue]]
    rules: list[str]
    conditions: dict[str, Knob]
    unknown: list[str]
    parts: list[str] = Field(min_length=1)
    part_column: str
    """Its name in tables of cases."""
    set_aside: dict[str, str]
    across: Across
    answers: list[Answer]
    """For each part, then for the mean of the parts, then for the worst."""
    part_model: PartModel

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, knob in self.knobs.items():
            if not self.levels.get(name) or not _within(knob, self.levels[name]):
                raise ValueError(f"the levels of '{name}' are missing or outside its range")
        if not set(self.unknown) <= self.conditions.keys() or not self.set_aside.keys() < set(self.parts):
            raise ValueError("'unknown' or 'set_aside' does not match the conditions and parts")
        if len(self.answers) != len(self.parts) + 2:
            raise ValueError(f"it has {len(self.answers)} answers for {len(self.parts)} parts")
        menu = Menu(self.knobs, self.levels)
        width = sum(Sensor(name, condition).width for name, condition in self.conditions.items())
        for answer in self.answers:
            if len(answer.fixed) != len(menu.sizes) or (answer.fixed >= menu.sizes).any():
                raise ValueError("a fixed setting does not match the knobs")
            if self.conditions.keys() - self.unknown and not _chained(answer.policy, width, menu.width):
                raise ValueError("a policy does not match the conditions and knobs")
        model = self.part_model
        inputs = Inputs(Space(self.knobs | self.conditions), model.quirks)
        members_fit = all(_chained(member, inputs.width, 1) for member in model.members)
        if not members_fit or (model.traits.rows, model.traits.columns) != (len(self.parts), inputs.traits):
            raise ValueError("the part model does not match the knobs, conditions and parts")
        return self


def _within(knob: Knob, levels: list[CheckedValue]) -> bool:
    if knob.values is not None:
        return set(levels) <= set(knob.values)
    return all(level in knob for level in (min(levels, key=float), max(levels, key=float)))


def _chained(layers: list[Matrix], inputs: int, outputs: int) -> bool:
    return [inputs, *(layer.columns for layer in layers)] == [*(layer.rows - 1 for layer in layers), outputs]


def check_replaceable(path: Path) -> None:
    """Only a sound law is ever replaced, so a slip cannot cost a data file, nor a law that might be mended."""
    try:
        if path.exists() and (path.is_dir() or path.stat().st_size):
            read_law(path)
    except InputError as error:
        raise InputError(f"{error}. It is left as it is: choose another name, or remove it") from None


def write_law(path: Path, law: LawFile) -> None:
    content = {"format": FORMAT, "version": VERSION} | law.model_dump(mode="json", exclude_defaults=True)
    try:
        check_replaceable(path)
        write_whole(path, gzip.compress(json.dumps(content).encode(), mtime=0))
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


def read_law(path: Path) -> LawFile:
    with within(path):
        content = _read_json(path)
        if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
            raise InputError("is not a law file; make one with 'labagent law train'")
        if (version := content.pop("version", None)) != VERSION:
            raise InputError(f"has format version {version!r:.20}, and this labagent reads {VERSION}; upgrade it")
        with within("is damaged"):
            return parse(LawFile, content)


def _read_json(path: Path) -> object:
    """None if the file is not gzipped."""
    try:
        with path.open("rb") as file:
            if not (start := file.peek(2)[:2]):
                raise InputError("is empty; copy it again, or train the law anew")
            if start != GZIP_MAGIC:
                return None
            text = gzip.GzipFile(fileobj=file).read(MAX_BYTES + 1)
        if len(text) > MAX_BYTES:
            raise InputError(f"unpacks to more than {MAX_BYTES:,} bytes, which no law does")
    except EOFError:
        raise InputError("is damaged: it is cut short; copy it again, or train the law anew") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"is damaged: its bytes have changed ({error}); copy it again, or train it anew") from None
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
