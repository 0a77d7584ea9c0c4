"""Refusing to resume a campaign that has become another one."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from labagent.errors import InputError
from labagent.problem import FileTable, Metric, Problem
from labagent.schema import parse

FIXED_KEYS = {"seed", "rules", "knobs", "conditions", "cases", "goal", "optimizer"}
MOST_SHOWN = 20


def as_journalled(problem: Problem, journalled: dict[str, Any], folder: object) -> Problem:
    """The problem with its knobs and conditions in the order that the journal knows them in."""
    before, after = (parse(FileTable, table) for table in (journalled, problem.table))
    metrics = sorted({*before.metrics, *after.metrics})
    refuse_changes(_fixed(before, metrics), _fixed(after, metrics), folder)
    return Problem(
        problem.table | {key: journalled[key] for key in FIXED_KEYS & journalled.keys()},
        problem.base,
        problem.source,
    )


def refuse_changes(before: Mapping[str, Any], after: Mapping[str, Any], folder: object) -> None:
    refuse(list(_differences(before, after, "")), folder)


def refuse(changes: Sequence[str], folder: object) -> None:
    if changes:
        shown = "".join(f"\n  {change}" for change in changes[:MOST_SHOWN])
        more = f"\n  and {len(changes) - MOST_SHOWN} more" if len(changes) > MOST_SHOWN else ""
        raise InputError(
            f"cannot resume {folder}, because this has changed:{shown}{more}\n"
            f"Undo the change, or start a new folder with --out and keep what was learned with "
            f"warm_start = ['{folder}'] under [optimizer]."
        )


def _fixed(file: FileTable, metrics: Sequence[str]) -> dict[str, Any]:
    """Instruments' readings are converted to their metric's unit, so another would put them on two scales."""
    units = {name: {"unit": file.metrics.get(name, Metric()).unit} for name in metrics}
    return file.model_dump(include=FIXED_KEYS) | {"metrics": units}


def _differences(before: Any, after: Any, key: str) -> Iterator[str]:
    if isinstance(before, Mapping) and isinstance(after, Mapping):
        for name in {**before, **after}:
            yield from _differences(before.get(name), after.get(name), f"{key}.{name}".lstrip("."))
    elif _shown(before) != _shown(after):
        yield f"{key}: was {_shown(before):.200}, is now {_shown(after):.200}"


def _shown(value: Any) -> str:
    if isinstance(value, Mapping):
        value = {key: entry for key, entry in value.items() if entry is not None and entry is not False}
    return "absent" if value is None else json.dumps(value, sort_keys=True, default=str)
