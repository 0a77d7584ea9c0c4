"""The parts that every report is made of, and their way to one HTML file. All text in them is plain text."""

import datetime as dt
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Literal

import jinja2

from labagent.errors import InputError
from labagent.home import write_whole
from labagent_report.plots import Plot
from labagent_report.words import moment

REPORT_NAME = "report.html"
Tone = Literal["", "good", "warn", "bad", "quiet"]


@dataclass(frozen=True)
class Cell:
    text: str
    note: str = ""
    """Small print under the text."""
    tone: Tone = ""


@dataclass(frozen=True)
class Scale:
    """A cell that shows where a value and stock lie in a knob's range, from 0 to 1."""

    low: str
    high: str
    value: float | None
    stock: float | None


Row = Sequence[str | Cell | Scale]


@dataclass(frozen=True)
class Table:
    """A long table shows its first rows and folds the rest away."""

    header: Sequence[str]
    rows: Sequence[Row]
    caption: str = ""
    shown: int = 16


@dataclass(frozen=True)
class Listing:
    caption: str
    text: str


Block = Table | Plot | Listing


@dataclass(frozen=True)
class Section:
    title: str
    intro: str
    blocks: Sequence[Block] = ()


@dataclass(frozen=True)
class Tile:
    label: str
    figure: str
    note: str = ""
    tone: Tone = ""


@dataclass(frozen=True)
class Alert:
    title: str
    text: str
    tone: Tone = "warn"


@dataclass(frozen=True)
class Page:
    kind: str
    subject: str
    headline: str
    sentence: str
    facts: Sequence[str]
    tone: Tone = ""
    badge: str = ""
    alerts: Sequence[Alert] = ()
    tiles: Sequence[Tile] = ()
    sections: Sequence[Section | None] = ()
    """None stands for a section that has nothing to say."""

    def write(self, path: Path) -> Path:
        sections = [section for section in self.sections if section]
        draws = any(isinstance(block, Plot) for section in sections for block in section.blocks)
        library = resources.files("plotly").joinpath("package_data/plotly.min.js").read_bytes() if draws else b""
        html = _template().render(page=self, sections=sections, written=moment(dt.datetime.now().timestamp()))
        # The library goes last, so that the verdict shows while it loads.
        before, _, after = html.encode(errors="replace").rpartition(b"/* plotly.js */")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, before + library + after)
        except OSError as error:
            raise InputError(f"{path}: cannot be written: {error.strerror}") from None
        return path


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["a"] = lambda block, kind: type(block).__name__ == kind
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("page.html")
