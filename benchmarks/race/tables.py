"""Courses on exhaustively measured real hardware."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.race.course import Course, Metrics, Setting

LIMIT_QUANTILE = 0.25  # a second metric is limited to its lower quartile, which binds on every such table


def table_course(name: str, data: Path, seed: int) -> Course:
    """Minimize the table's first metric. A reading is one of the row's raw repeats, where it has any."""
    problem, rows = _load(name, data)
    objective = problem["goal"]["minimize"]
    rng = np.random.default_rng(seed)

    def look_up(knobs: Setting) -> tuple[Metrics | None, list[float]]:
        return rows.get(tuple(knobs[knob] for knob in problem["knobs"]), (None, []))

    def measure(knobs: Setting, _conditions: Setting) -> Metrics | None:
        metrics, repeats = look_up(knobs)
        return {**metrics, objective: float(rng.choice(repeats))} if metrics and repeats else metrics

    return Course(problem, measure, truth=lambda knobs, _conditions: look_up(knobs)[0])


@cache
def _load(name: str, data: Path) -> tuple[dict[str, Any], dict[tuple[Any, ...], tuple[Metrics, list[float]]]]:
    index = json.loads((data / "index.json").read_text(encoding="utf-8"))
    entry = next(entry for entry in index if entry["name"] == name)
    knobs, metrics = entry["knobs"], list(entry["metrics"])
    table = pd.read_csv(data / entry["file"])
    working = table.dropna(subset=metrics)
    limits = working[metrics[1:]].quantile(LIMIT_QUANTILE)
    allowed = working[(working[metrics[1:]] <= limits).all(axis="columns")]
    # The tables name no stock setting, so take a mediocre one: the median of those within the limit.
    stock = allowed.sort_values(metrics[0], kind="stable")[knobs].to_dict("records")[len(allowed) // 2]
    problem = {
        "knobs": {knob: {"values": sorted(set(table[knob].tolist())), "stock": stock[knob]} for knob in knobs},
        "goal": {"minimize": metrics[0], "limits": [f"{metric} <= {top}" for metric, top in limits.items()]},
    }
    settings = working[knobs].itertuples(index=False, name=None)
    readings: list[Any] = working[metrics].to_dict("records")
    repeats = working.filter(regex=r"^rep\d").to_numpy().tolist()
    return problem, dict(zip(settings, zip(readings, repeats, strict=True), strict=True))
