"""Comparing the kinds of surrogate on a data set, in parallel."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from labagent.errors import InputError
from labagent.space import Setting
from labagent.surrogates.base import Indices, Progress, quiet, stage
from labagent.surrogates.findings import Comparison
from labagent.surrogates.kinds import KINDS, SHARED, kind_of
from labagent.surrogates.measures import MONTE_CARLO_SAMPLES
from labagent.surrogates.rows import Rows
from labagent.surrogates.shared_fit import fit_shared
from labagent.surrogates.tuning import Method, tune
from labagent.surrogates.unlike import MIN_PARTS, unlike_parts
from labagent.surrogates.validation import Protocol, Validation, averaged
from labagent.tables.dataset import Dataset

T = TypeVar("T")
ALL_PARTS = "mean"


@dataclass(frozen=True)
class Plan:
    models: Sequence[str] = tuple(KINDS)
    protocol: Protocol | None = None
    """None for the quick one."""
    tune: Method | None = None
    trials: int = 20
    jobs: int = -1
    seed: int = 0


def compare(data: Dataset, plan: Plan | None = None, progress: Progress = quiet) -> Comparison:
    plan = plan or Plan()
    hyperparameters = {model: dict(kind_of(model).defaults) for model in plan.models}
    protocol, everything = plan.protocol or Protocol.quick(len(data.parts)), Rows.of(data)
    chosen, folds = _deal(everything, protocol, np.random.default_rng(plan.seed))
    rows, unlike = everything.take(chosen), {}
    if len(data.parts) >= MIN_PARTS:
        progress("Looking for parts that are unlike the rest", 0)
        with threadpool_limits(1):
            unlike = unlike_parts(fit_shared(rows, plan.seed, effort=0.4), rows, data.parts)
    if plan.tune:
        first = next(part for part, name in enumerate(data.parts) if name not in unlike)
        hyperparameters |= _tuned(rows, folds, first, plan, protocol, stage(progress, 0, 0.5))
    bests = np.array([everything.merit[data.part == part].max() for part in range(len(data.parts))])
    whole = Validation(SHARED, {}, rows, folds, data.parts, bests, -1 if data.minimize else 1, protocol, plan.seed)
    tasks = {SHARED: whole.run} if SHARED in hyperparameters else {}  # the longest goes first
    for part, name in enumerate(data.parts):
        own = replace(whole, rows=rows.on_part(part), folds=folds[rows.parts == part])
        for model in (model for model in hyperparameters if model != SHARED):
            tasks[f"{model} on part {name}"] = replace(own, model=model, hyperparameters=hyperparameters[model]).run
    outcomes = _in_parallel("Validated", tasks, plan.jobs, stage(progress, 0.5 if plan.tune else 0, 1))
    results = [result for outcome in outcomes.values() for result in outcome]
    results.sort(key=lambda result: list(hyperparameters).index(result[0].model))
    scores = [score for score, _ in results]
    sound = [[s for s in scores if s.model == model and s.part not in unlike] for model in hyperparameters]
    ranking = [averaged(own_scores, ALL_PARTS) for own_scores in sound]
    return Comparison(
        target=data.target_name,
        minimize=data.minimize,
        parts=data.parts,
        rows=len(data),
        protocol=f"{protocol.folds}-fold cross-validation on {(folds >= 0).sum():,} of {len(data):,} rows; "
        f"scikit-learn's networks train for up to {protocol.epochs} epochs, with weight decay in place of dropout; "
        f"{protocol.noise_level_count} noise levels; "
        f"{protocol.monte_carlo_trials:,} Monte Carlo trials of {MONTE_CARLO_SAMPLES:,} inputs.",
        ranking=sorted(ranking, key=lambda score: (-score.pick_score, score.peak_rmse)),
        scores=scores,
        details=[detail for _, detail in results],
        noise_levels=protocol.noise_levels,
        unlike=unlike,
        hyperparameters=hyperparameters,
    )


def _deal(rows: Rows, protocol: Protocol, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """The rows to use and their folds. As many again are spare, if a part has them."""
    chosen, folds = [], []
    for part in range(rows.part_count):
        own = rng.permutation(np.flatnonzero(rows.parts == part))
        most = min(protocol.rows or len(own), len(own))
        if most < 2 * protocol.folds:
            raise InputError(f"{most} rows of a part are too few for {protocol.folds} folds; ask for fewer")
        chosen.append(own[: 2 * most])
        folds.append(np.where((place := np.arange(len(chosen[-1]))) < most, place % protocol.folds, -1))
    return np.concatenate(chosen), np.concatenate(folds)


def _tuned(
    rows: Rows, folds: Indices, part: int, plan: Plan, protocol: Protocol, progress: Progress
) -> dict[str, Setting]:
    """On one part, as in the thesis, and never on rows of the first test fold."""
    assert plan.tune
    own = rows.take(np.flatnonzero((rows.parts == part) & (folds > 0)))
    tasks = {
        model: partial(tune, model, own, plan.tune, plan.trials, protocol.epochs, plan.seed)
        for model in plan.models
        if kind_of(model).search
    }
    return _in_parallel("Tuned", tasks, plan.jobs, progress)


def _in_parallel(verb: str, tasks: Mapping[str, Callable[[], T]], jobs: int, progress: Progress) -> dict[str, T]:
    workers = joblib.Parallel(min(joblib.effective_n_jobs(jobs), len(tasks) or 1), return_as="generator_unordered")
    results = {}
    for name, result in workers(joblib.delayed(_named)(*each) for each in tasks.items()):
        results[name] = result
        progress(f"{verb} {name}", len(results) / len(tasks))
    return {name: results[name] for name in tasks}


def _named(name: str, task: Callable[[], T]) -> tuple[str, T]:
    return name, task()
