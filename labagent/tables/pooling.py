"""Several sources as one, and which of its rows can be learned from."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from labagent.errors import InputError
from labagent.tables.column import Mask, label_key
from labagent.tables.sources import Source

log = logging.getLogger(__name__)


def together(sources: Mapping[Path, Source]) -> Source:
    _check_units(sources)
    each = list(sources.values())
    if len(each) == 1:
        return each[0]
    return Source(
        inputs=pd.DataFrame({name: _joined([source.inputs[name] for source in each]) for name in each[0].inputs}),
        target=np.concatenate([source.target for source in each]),
        parts=_joined([source.parts for source in each]),
        left_out=sum((source.left_out for source in each), Counter[str]()),
    )


def sort_out(rows: Source, target_name: str) -> tuple[Mask, Mask]:
    """The rows that are complete, and those that lack only their target. All that lack something are counted."""
    total, keep = len(rows.target) + rows.left_out.total(), np.ones(len(rows.target), dtype=bool)
    gaps = {f"'{name}' is missing or overloaded": rows.inputs[name].isna().to_numpy() for name in rows.inputs}
    gaps["the part is missing"] = rows.parts.isna().to_numpy()
    gaps[f"'{target_name}' is missing, failed or overloaded"] = ~np.isfinite(rows.target)
    for reason, gap in gaps.items():
        lost = keep & gap
        rows.left_out += Counter({reason: int(lost.sum())})
        keep &= ~gap
    reasons = "; ".join(f"{count:,} where {reason}" for reason, count in rows.left_out.items())
    if not keep.any():
        raise InputError(f"no row is left to learn from: {reasons}")
    if rows.left_out:
        log.warning("left out %s of %s rows: %s", f"{rows.left_out.total():,}", f"{total:,}", reasons)
    return keep, lost


def _check_units(sources: Mapping[Path, Source]) -> None:
    first: dict[str, tuple[str, Path]] = {}
    for path, source in sources.items():
        for name, unit in source.units.items():
            if (earlier := first.setdefault(name, (unit, path)))[0] != unit:
                raise InputError(f"'{name}' is in {earlier[0]} in {earlier[1]}, but in {unit} in {path}; convert one")


def _joined(columns: Sequence[pd.Series]) -> pd.Series:
    """A label that an earlier source spells otherwise, as `FAST` for `fast`, takes that spelling."""
    seen: list[str] = []
    respelt = []
    for column in columns:
        labels = [] if column.dtype.kind in "biuf" else [each for each in column.unique() if isinstance(each, str)]
        earlier = {label_key(label): label for label in seen}
        spellings = {label: earlier.get(label_key(label), label) for label in labels if label not in seen}
        changes = {label: spelling for label, spelling in spellings.items() if label != spelling}
        for label, spelling in changes.items():
            log.warning("'%s' is read as '%s', as an earlier file spells it", label, spelling)
        seen += spellings.values()
        respelt.append(column.replace(changes) if changes else column)
    return pd.concat(respelt, ignore_index=True)
