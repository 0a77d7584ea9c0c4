"""The cells of the wanted columns, from rows that any kind of file may give."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labagent.errors import InputError
from labagent.tables.header import Header

MAX_BYTES = 4_000_000_000
MAX_ROWS = 20_000_000
PADDING = " \t\r\n\0\N{NO-BREAK SPACE}\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"
REMARK = r"^(#+ +[^ \d]|```)"
_SUMMARY = (
    r"(?i)^(average|avg|mean|median|min(imum)?|max(imum)?|(grand )?total|sum|count|std?[ ._]?dev|std|sigma)[.:]?$"
)
log = logging.getLogger(__name__)

Lines = NDArray[np.int64]
Rows = tuple[Lines, pa.ListArray]


@dataclass
class Cells:
    lines: Lines
    columns: dict[str, pa.ChunkedArray]
    units: dict[str, str]
    """Of the columns that state one."""
    separator: str = ""


def collect(blocks: Iterator[Rows], header: Header[Any], separator: str = "") -> Cells:
    """Keep the wanted cells, less blank rows, remarks, summaries and repeats of the header."""
    kept_lines, count = [np.empty(0, np.int64)], 0
    chunks: dict[str, list[pa.Array]] = {name: [] for name in header.positions}
    for lines, rows in blocks:
        limit(count := count + len(rows), MAX_ROWS, "rows")
        cells = {at: _cells_at(rows, at) for at in {0, *header.positions.values()}}
        blank, repeat = np.ones((2, len(rows)), dtype=bool)
        for at in header.positions.values():
            blank &= np.asarray(pc.equal(cells[at], ""))
            if repeat.any():
                repeat &= np.asarray(pc.equal(cells[at], header.cells[at].strip(PADDING)))
        keep = ~(blank | repeat | np.asarray(pc.match_substring_regex(cells[0], REMARK)))
        if 0 not in header.positions.values():
            keep &= ~_summaries(lines, cells[0], keep)
        kept_lines.append(lines[keep])
        for name, at in header.positions.items():
            chunks[name].append(cells[at] if keep.all() else cells[at].filter(keep))
    columns = {name: pa.chunked_array(parts, pa.string()) for name, parts in chunks.items()}
    return Cells(np.concatenate(kept_lines), columns, header.units, separator)


def _summaries(lines: Lines, first_cells: pa.Array, rows: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Those of the `rows` that say "Average" or the like, once, where the others have a serial number or nothing."""
    found = rows & np.asarray(pc.match_substring_regex(first_cells, _SUMMARY))
    words = first_cells.filter(found).to_pylist()
    others = first_cells.filter(rows & ~found)
    if not words or len(set(words)) < len(words) or not pc.all(pc.match_substring_regex(others, r"\d|^$")).as_py():
        return np.zeros_like(rows)
    for line, word in zip(lines[found], words, strict=True):
        log.warning("line %s is left out: '%s' is a summary, not a measurement", line, word)
    return np.asarray(found)


def _cells_at(rows: pa.ListArray, position: int) -> pa.Array:
    offsets = np.asarray(rows.offsets)
    index = offsets[:-1] + position
    return pc.utf8_trim(rows.values.take(pa.array(index, mask=index >= offsets[1:])), PADDING).fill_null("")


def limit(amount: int, most: int, what: str) -> None:
    if amount > most:
        raise InputError(f"a table may have {most:,} {what}; split this one, or keep a sample of it")
