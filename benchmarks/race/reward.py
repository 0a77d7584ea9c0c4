"""The paper's problem: how long a learned policy takes to beat the built-in governor's reward of 0.5."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.race import records
from benchmarks.race.course import Setting
from benchmarks.race.judge import Judge
from benchmarks.race.score import MISS, RESAMPLES, Floats
from benchmarks.race.simulated import reward_course
from benchmarks.race.study_lap import study_runs
from labagent.policy import Kind
from labagent_sim.phone.workloads import WORKLOADS

GOVERNOR_REWARD = 0.5
SEEDS = 10  # for the published methods, whose misses are dear
SUITES = {"ten workloads": tuple(WORKLOADS), "launch alone": ("launch",)}
STORE = records.RESULTS / "paper.jsonl"


@dataclass(frozen=True)
class Method:
    optimizer: str
    policy: Kind
    cap: int  # settings, after which an attempt is given up


METHODS = {
    "argmax CEM": Method("cem", "argmax", 5000),
    "sigmoid CEM": Method("cem", "sigmoid", 5000),
    "bo": Method("bo", "sigmoid", 600),
    "ibo": Method("ibo", "sigmoid", 600),
    "ibo-restart": Method("ibo-restart", "sigmoid", 2000),
    "random": Method("random", "sigmoid", 2000),
    "auto": Method("auto", "sigmoid", 400),
}


@dataclass(frozen=True)
class Attempt:
    suite: str
    method: str
    seed: int
    passed: bool  # whether the recommended setting came to beat the governor
    settings: int  # measured by then, or in all
    runs: int  # the same, with stock runs
    first_measured: int | None  # the first setting that truly beat it, recommended or not
    cpu_seconds: float


def attempt(suite: str, name: str, seed: int) -> Attempt:
    method = METHODS[name]
    judge = Judge(reward_course(method.policy, SUITES[suite], seed))

    def passes(setting: Setting) -> bool:
        truth = judge.truth(setting)
        return truth is not None and -truth.cost > GOVERNOR_REWARD

    settings, first, passed, started = 0, None, False, time.process_time()
    for study, run in study_runs(judge.course, {"name": method.optimizer}, seed):
        settings += not run.is_stock
        if first is None and passes(run.knobs):
            first = settings
        passed = first is not None and passes(study.best().knobs)
        if passed or settings == method.cap:
            break
    return Attempt(suite, name, seed, passed, settings, run.number, first, round(time.process_time() - started, 1))


def attempts(suite: str, names: Sequence[str], seeds: Iterable[int], path: Path) -> dict[str, list[Attempt]]:
    """Those of these methods in the file, after making the ones that it lacks."""
    stored = (Attempt(**record) for record in records.read(path))
    done = {(each.method, each.seed): each for each in stored if each.suite == suite}
    for seed in seeds:
        for name in names:
            if (name, seed) not in done:
                done[name, seed] = attempt(suite, name, seed)
                records.append(path, done[name, seed])
    return {name: [each for each in done.values() if each.method == name] for name in names}


def median_runs(tries: Sequence[Attempt], rng: np.random.Generator) -> Floats:
    """The estimate, then its bootstrap samples. A miss is charged as in the race."""
    runs = np.array([each.runs * (1 if each.passed else MISS) for each in tries], float)
    return np.asarray(np.median([runs, *rng.choice(runs, (RESAMPLES, len(runs)))], axis=1))


def settings_to_pass(tries: Sequence[Attempt]) -> list[float]:
    return sorted(each.settings if each.passed else math.inf for each in tries)
