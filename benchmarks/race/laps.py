"""One lap: a tool, a problem and a seed in; a curve out."""

import contextlib
import io
import tempfile
import time
import warnings
from collections import deque
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks.race.course import Course, Setting
from benchmarks.race.curves import Curve
from benchmarks.race.judge import Judge
from benchmarks.race.peer_lap import peer_lap, run_budget
from benchmarks.race.peers import PEERS
from benchmarks.race.problems import Entry, Maker
from benchmarks.race.study_lap import study_runs

SETTINGS = 100  # every peer's budget
HISTORIES = 4  # laps share this many sets of earlier campaigns, to save CPU time
HISTORY_SEED = 500


def lap(tool: str, entry: Entry, data: Path, seed: int, share: float = 1.0) -> Curve:
    """`share` is the part of the peers' budget that one of our optimizers gets."""
    judge = Judge(entry.make(data, seed))
    stock = judge.truth(judge.stock)
    assert stock, "every course has a working stock"
    curve = Curve(tool, entry.name, seed, stock.cost)
    if tool in PEERS:
        recommendations = peer_lap(tool, judge, seed, SETTINGS)
    else:
        runs = round(share * run_budget(judge, SETTINGS))
        recommendations = _study_lap(judge.course, _optimizer(tool, entry, data, seed), seed, runs)
    started = time.process_time()
    # bayesian-optimization prints each repeated point, and the peers warn of every poor fit.
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        for runs, setting in recommendations:
            curve.record(runs, judge.truth(setting) if setting else None)
    curve.cpu_seconds = round(time.process_time() - started, 1)
    return curve


def _study_lap(
    course: Course, optimizer: dict[str, Any], seed: int, budget: int
) -> Iterator[tuple[int, Setting | None]]:
    for runs, (study, _) in enumerate(islice(study_runs(course, optimizer, seed), budget), start=1):
        if runs % (1 + runs // 100) == 0:  # a resolution of 1% is enough
            yield runs, study.best().knobs
    yield budget, study.best().knobs


def _optimizer(tool: str, entry: Entry, data: Path, seed: int) -> dict[str, Any]:
    if tool not in entry.histories:
        return {"name": tool}
    earlier = (
        _earlier_campaign(make, data, HISTORY_SEED + 10 * (seed % HISTORIES) + place)
        for place, make in enumerate(entry.histories[tool])
    )
    return {"name": "auto", "warm_start": [folder.name for folder in earlier]}


@cache
def _earlier_campaign(make: Maker, data: Path, seed: int) -> tempfile.TemporaryDirectory[str]:
    """The folder of a campaign of `auto`, as long as a lap. It lasts until the program ends."""
    folder = tempfile.TemporaryDirectory(prefix="labagent-race-")
    course = make(data, seed)
    runs = study_runs(course, {"name": "auto"}, seed, Path(folder.name))
    deque(islice(runs, run_budget(Judge(course), SETTINGS)), maxlen=0)
    return folder
