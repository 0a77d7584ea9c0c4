"""Finding the row that names the wanted columns."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from labagent.errors import InputError, suggest

MAX_TITLE_ROWS = 1_000
UNIT = r"(?:[pnuμmkKMG]?(?:V|A|W|J|s|Hz|[Oo]hm|Ω|Ah|Wh)|dBm?|dBc|°?C|deg|UI|ppm|%)"
_UNIT_AFTER_NAME = re.compile(rf"\s*(?:\([^()]*\)|\[[^\[\]]*\]|/\s*{UNIT})\s*$")
PlaceT = TypeVar("PlaceT")


class NoSuchColumn(InputError):
    """No row of the file names all the wanted columns."""


@dataclass(frozen=True)
class Header(Generic[PlaceT]):
    place: PlaceT
    """Whatever else its file needs to read on: a separator, or a sheet."""
    line: int
    cells: Sequence[str]
    positions: dict[str, int]

    @property
    def units(self) -> dict[str, str]:
        """What follows each column's name, such as "(mV)"."""
        return {
            name: found[0]
            for name, at in self.positions.items()
            if (found := _UNIT_AFTER_NAME.search(self.cells[at][:200]))
        }


def find_header(
    rows: Iterable[tuple[PlaceT, int, Sequence[str]]], wanted: Sequence[str], optional: Sequence[str]
) -> Header[PlaceT]:
    """The first row to name every wanted column. One that also holds numbers may be a note: look on."""
    best_rank, best = (-1, False, 0), None
    for place, line, cells in rows:
        found = match_names(cells, [*wanted, *optional])
        count = sum(name in found for name in wanted) if wanted else min(len(found), 1)
        only_names = not any(re.fullmatch(r"\s*[-+]?[\d.,]+\s*", cell) for cell in cells)
        complete = count >= max(len(wanted), 1)
        names = sum(cell.strip()[:1].isalpha() for cell in cells)
        rank = (count, complete and only_names, names)
        if rank > best_rank and any(map(str.strip, cells)):
            best_rank, best = rank, (place, line, cells, found)
        if complete and only_names:
            break
    if best is None:
        raise InputError("is empty")
    place, line, cells, found = best
    for name in wanted or optional[: not found]:
        if name not in found:
            names_seen = [cell.strip()[:40] for cell in cells if cell.strip()]
            raise NoSuchColumn(f"line {line} has no column '{name}'; {suggest(name, names_seen)}")
    for name, positions in found.items():
        if len(positions) > 1:
            both = " and ".join(f"{at + 1} ('{cells[at].strip()}')" for at in positions[:2])
            raise InputError(f"line {line}: columns {both} could both be '{name}'; rename one")
    return Header(place, line, cells, {name: found[name][0] for name in [*wanted, *optional] if name in found})


def match_names(cells: Sequence[str], names: Sequence[str]) -> dict[str, list[int]]:
    """Closer spellings choose first, so that `t` and `T`, or `y` and `y (raw)`, stay apart."""
    found: dict[str, list[int]] = {}
    spellings: list[tuple[Callable[[str], str], Callable[[str], str]]] = [
        (str.strip, str.strip),
        (_loose, _loose),
        (_loose, _without_unit),
    ]
    for of_name, of_cell in spellings:
        taken = {at for positions in found.values() for at in positions}
        free: dict[str, list[int]] = {}
        for at, cell in enumerate(cells):
            if cell and at not in taken:
                free.setdefault(of_cell(cell), []).append(at)
        for name in names:
            if name not in found and of_name(name) in free:
                found[name] = free.pop(of_name(name))
    return found


def unit_in(text: str) -> str:
    """The unit that it names, in one spelling; empty if it names none that is known."""
    found = re.search(rf"(?<!\w)(?:{UNIT}|F|K)(?!\w)", unicodedata.normalize("NFKC", text))
    return found[0].removeprefix("°").replace("μ", "u").replace("Ω", "ohm").replace("Ohm", "ohm") if found else ""


def _loose(name: str) -> str:
    return re.sub(r"^#|[\s_]", "", unicodedata.normalize("NFKC", name).casefold())


def _without_unit(name: str) -> str:
    return _loose(_UNIT_AFTER_NAME.sub("", unicodedata.normalize("NFKC", name[:200])))
