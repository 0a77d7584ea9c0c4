"""CPU time per proposal on the phone's 16 governor knobs, the simulator's share left out."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.race import records
from benchmarks.race.course import Course, Metrics, Setting
from benchmarks.race.judge import Judge
from benchmarks.race.peer_lap import peer_lap
from benchmarks.race.simulated import phone_course
from benchmarks.race.study_lap import study_runs
from labagent import Run, plugins
from labagent.optimizers.base import Proposal, Request
from labagent.run import DEFAULT_BENCH

WINDOW = 20  # proposals timed, so that refits which come every few runs are counted
SEEDS = 3


@dataclass(frozen=True)
class Timing:
    tool: str
    runs: int
    seed: int
    seconds: float


def timings(path: Path) -> list[Timing]:
    """Those in the file, after measuring the ones that it lacks, side by side."""
    done = [Timing(**record) for record in records.read(path)]
    for seed in range(len(done) // 3, SEEDS):
        new = [_time(tool, runs, seed) for tool, runs in (("optuna-gp", 100), ("auto", 100), ("auto", 5000))]
        for timing in new:
            records.append(path, timing)
        done += new
    return done


def _time(tool: str, runs: int, seed: int) -> Timing:
    course = phone_course("governor", ["browse"], seed)
    ticks: list[float] = []

    def measure(knobs: Setting, conditions: Setting) -> Metrics | None:
        ticks.append(time.process_time())
        metrics = course.measure(knobs, conditions)
        ticks.append(time.process_time())
        return metrics

    timed = replace(course, measure=measure)
    steps: Iterator[object]
    if tool != "auto":
        steps = peer_lap(tool, Judge(timed), seed, runs + WINDOW)
    elif runs <= 100:
        steps = (run for _, run in study_runs(timed, {"name": tool}, seed) if not run.is_stock)
    else:
        steps = _after_random_runs(timed, runs - WINDOW // 2, seed)
    list(islice(steps, runs - WINDOW // 2))
    ticks[:] = [time.process_time()]
    list(islice(steps, WINDOW))
    thinking = sum(end - start for start, end in zip(ticks[::2], ticks[1::2], strict=False))
    return Timing(tool, runs, seed, round(thinking / WINDOW, 5))


def _after_random_runs(course: Course, count: int, seed: int) -> Iterator[Run]:
    """`auto`, shown so many random runs before it proposes: getting there by itself would take long."""
    kind = plugins.find("optimizer", "auto")
    auto, memo = None, None
    for study, run in islice(study_runs(course, {"name": "random"}, seed), count):
        auto = auto or kind(kind.Options(), study.problem, study.schedule.baseline)
        auto.observe(replace(run, memo=None))
        yield run
    while auto:
        rng = np.random.default_rng([seed, run.number])
        proposal: Proposal = auto.propose(Request(DEFAULT_BENCH, rng, [], memo, run.conditions, None))
        metrics, memo = dict(course.measure(proposal.setting, run.conditions) or {}), proposal.memo
        run = Run(run.number + 1, proposal.setting, run.conditions, status="ok", metrics=metrics, memo=memo)
        auto.observe(run)
        yield run
