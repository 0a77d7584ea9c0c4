"""What a column's cells mean: numbers in any usual spelling, true and false, or labels."""

import logging
import re
import unicodedata
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from labagent.errors import InputError
from labagent.knob import Floats
from labagent.tables.header import UNIT

Mark = Literal[".", ","]
Mask = NDArray[np.bool_]
MAX_MIXED_LEVELS = 64
FIXED_FORMAT = 20  # so many different numbers, all like 1,234 and between semicolons, were printed with three decimals
log = logging.getLogger(__name__)

_NO_LABEL = r"|n/?a|nan|<na>|#n/a|#[a-z/0]+[!?]"
_NO_NUMBER = (
    rf"{_NO_LABEL}|null|[-–—?*#.]+|[-+]?(nan|inf|infinity|∞|1\.#[a-z]+0*)|n\.a\.|missing|invalid"
    r"|[-+]?(ol|o\.l|ovld|ovf|over|overload|overflow|over ?range)|err|error|fail|failed|time ?out"
)
_SPELLINGS: dict[Mark, str] = {
    ".": r"[-+]?((\d+|[1-9]\d{0,2}([, ']\d{3})+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?",
    ",": r"[-+]?((\d+|[1-9]\d{0,2}([. ']\d{3})+)(,\d*)?|,\d+)([eE][-+]?\d+)?",
}
_CODES = {16: r"(?:0x|#h|\d*'h)([0-9a-f_]{1,16})", 2: r"(?:0b|#b|\d*'b)([01_]{1,64})"}


def label_key(label: str) -> str:
    """Labels with the same key are one label. A single letter keeps its case: 1m is not 1M."""
    label = _neat(unicodedata.normalize("NFKC", label))
    return label.casefold().rstrip(".") if sum(map(str.isalpha, label)) > 1 else label


def _neat(label: str) -> str:
    """With single plain spaces, and part 3.0 as part 3."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", " ".join(label.split()))


class Column:
    """Works on the distinct texts of a column, in order of first appearance."""

    def __init__(self, name: str, cells: pa.ChunkedArray, lines: NDArray[np.int64]) -> None:
        encoded = pc.dictionary_encode(cells.cast(pa.large_string()).fill_null("").combine_chunks())
        self.name, self.lines = name, lines
        self.codes: NDArray[np.int32] = np.asarray(encoded.indices)
        self.texts = encoded.dictionary

    @cached_property
    def marks(self) -> set[Mark]:
        """The decimal marks that some cell can only be read with."""
        point, comma = self._fits.values()
        only: dict[Mark, Mask] = {".": point & ~comma, ",": comma & ~point}
        return {mark for mark, cells in only.items() if cells.any()}

    def values(self, table_marks: set[Mark], separator: str, only_numbers: bool) -> NDArray[Any]:
        numbers = self._numbers(self._mark(table_marks, separator))
        words = np.isnan(numbers)
        words[words] = ~_match(self._plain.filter(words), _NO_NUMBER + "|none" * only_numbers)
        if not words.any():
            return numbers[self.codes]
        if np.isnan(numbers).all() and _match(self.texts.filter(words), "true|false").all():
            truths = np.where(words, _match(self.texts, "true").astype(object), np.nan)
            return truths.astype(float if only_numbers else object)[self.codes]
        if only_numbers or not (np.isnan(numbers).all() or self._are_levels(words)):
            hint = "write it with 0x if it is hexadecimal" if self._hexadecimal(words) else "correct or empty it"
            raise self._error(words, f"is not a number; {hint}")
        labels = self._labels()
        for at in np.flatnonzero(~np.isnan(numbers)):
            labels[at] = int(numbers[at]) if numbers[at].is_integer() else float(numbers[at])
        return labels[self.codes]

    def labels(self) -> NDArray[Any]:
        return self._labels()[self.codes]

    def _labels(self) -> NDArray[Any]:
        """Spellings of one label all become the commonest."""
        if (garbled := _match(self.texts, ".*\N{REPLACEMENT CHARACTER}.*")).any():
            raise self._error(garbled, "is not UTF-8 text; save the file as UTF-8")
        texts = self.texts.to_pylist()
        labels = np.full(len(texts), np.nan, dtype=object)
        present = ~_match(self.texts, _NO_LABEL)
        commonest: dict[str, str] = {}
        for at in np.argsort(-self._counts, kind="stable"):
            if present[at]:
                text = _neat(unicodedata.normalize("NFC", texts[at]))
                labels[at] = commonest.setdefault(label_key(text), text)
                if labels[at] != text:
                    log.warning("column '%s': '%s' is read as '%s'", self.name, text, labels[at])
        return labels

    @cached_property
    def _counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes, minlength=len(self.texts))

    @cached_property
    def _plain(self) -> pa.Array:
        """The texts with plain digits, spaces and signs, and without a unit that they all share."""
        texts = self.texts
        if not pc.all(pc.string_is_ascii(texts)).as_py():
            texts = pc.replace_substring(pc.utf8_normalize(texts, "NFKC"), "−", "-")
        if _match(texts, r".*[^\d]").any():
            texts = pc.replace_substring_regex(texts, r"^\(([\d.,' ]+)\)$|^([\d.,' ]+)-$", r"-\1\2")
            units = pc.extract_regex(texts, rf"^[-+\d.,eE ]*\d ?(?P<unit>{UNIT})$")
            shared = pc.unique(units.drop_null().field("unit"))
            if len(shared) == 1 and _match(texts.filter(units.is_null()), _NO_NUMBER).all():
                texts = pc.replace_substring_regex(texts, rf"(\d) ?{shared[0].as_py()}$", r"\1")
        return texts

    @cached_property
    def _fits(self) -> dict[Mark, Mask]:
        return {mark: _match(self._plain, spelling) for mark, spelling in _SPELLINGS.items()}

    def _mark(self, table_marks: set[Mark], separator: str) -> Mark:
        """1,234 and 1.234 take their meaning from the rest of the column, or else of the table."""
        if len(self.marks) > 1:
            point, comma = self._fits.values()
            rarer = min(comma & ~point, point & ~comma, key=lambda cells: self._counts[cells].sum())
            raise self._error(rarer, "has another decimal mark than the rest of its column; use one")
        if self.marks:
            return next(iter(self.marks))
        commas, points = (self._fits["."] & _match(self._plain, f".*[{mark}].*") for mark in ",.")
        is_european = separator == ";" and not table_marks
        hundreds = is_european and _match(self._plain, r"[-+]?\d{3}").any()  # 950 beside 1.250
        if points.any() and ("," in table_marks or commas.any() or hundreds):
            doubtful = points
        elif not commas.any() or (table_marks == {"."} and separator != ";"):
            return "."
        elif table_marks == {","} or (is_european and commas.sum() == self._fits["."].sum() >= FIXED_FORMAT):
            return ","
        else:
            doubtful = commas
        raise self._error(doubtful, "could be thousands or a decimal; save numbers with a decimal point only")

    def _numbers(self, mark: Mark) -> Floats:
        fits = self._fits[mark]
        digits = self._plain.filter(fits)
        for grouping in {".", ",", " ", "'"} - {mark}:
            digits = pc.replace_substring(digits, grouping, "")
        numbers = np.full(len(fits), np.nan)
        numbers[fits] = pc.replace_substring(digits, mark, ".").cast(pa.float64())
        if not fits.all():
            suffixed = _match(self._plain, r"\d*[a-f][0-9a-f]*h").any()  # 10h alone may be ten hours
            codes = [*_CODES.items(), *[(16, r"([0-9a-f]{1,16})h")] * int(suffixed)]
            for base, code in codes:
                for at in np.flatnonzero(_match(self._plain, code)):
                    spelt = re.sub(code, r"\1", self._plain[at].as_py().lower())
                    numbers[at] = int("0" + spelt.replace("_", ""), base)
        return numbers

    def _are_levels(self, words: Mask) -> bool:
        """Words among numbers are a knob's levels, as in off, 1, 2, unless they look like slips."""
        if self._hexadecimal(words) or _match(self.texts.filter(words), r"(.* )?[-+<>~]?[\d.,]+( .*)?").any():
            return False
        return len(self.texts) <= MAX_MIXED_LEVELS and bool(self._counts[words].min() > 1)

    def _hexadecimal(self, words: Mask) -> bool:
        return bool(_match(self.texts.filter(words), "[0-9a-f]+").all())

    def _error(self, culprits: Mask, complaint: str) -> InputError:
        row = int(np.argmax(culprits[self.codes]))
        text = self.texts[self.codes[row]].as_py()
        return InputError(f"line {self.lines[row]}, column '{self.name}': {text[:60]!r} {complaint}")


def is_units_row(cells: list[str], below: list[pa.ChunkedArray]) -> bool:
    """No cell holds a number, and either some word stands over a column of them, or there are only dashes."""
    texts = pa.array(cells, pa.string())
    if _match(texts, r"(.* )?[-+−]?[.,]?\d([^/].*)?").any():
        return False
    words = ~_match(texts, _NO_NUMBER)
    if any(word and _is_usual(cell, column) for word, cell, column in zip(words, cells, below, strict=True)):
        return False
    return bool(_match(texts, "[-–—]?").all()) or any(
        word and _all_numeric(column) for word, column in zip(words, below, strict=True)
    )


def _is_usual(label: str, cells: pa.ChunkedArray) -> bool:
    """A label that recurs in a column of text is a value, not a unit."""
    return bool(pc.any(pc.equal(cells, label)).as_py()) and not _match(cells, r"[-+−(]?[.,]?\d.*").any()


def _all_numeric(cells: pa.ChunkedArray) -> bool:
    numeric = _match(cells, r"[-+−(]?[.,]?\d.*")
    return bool(numeric.any() and (numeric | _match(cells, _NO_NUMBER)).all())


def _match(texts: pa.Array, pattern: str) -> Mask:
    return np.array(pc.match_substring_regex(texts, f"^(?:{pattern})$", ignore_case=True), dtype=bool)
