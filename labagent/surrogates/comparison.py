"""Comparing the kinds of surrogate on a data set, in parallel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from labagent.errors import InputError
from labagent.space import Setting
from labagent.surrogates.base import Indices, Progress, quiet, stage
from labagent.surrogates.findings import Comparison, Detail, Score
from labagent.surrogates.kinds import KINDS, SHARED, kind_of
from labagent.surrogates.parallel import in_parallel
from labagent.surrogates.rows import MIN_ROWS, Rows
from labagent.surrogates.shared_fit import fit_shared
from labagent.surrogates.tuning import Method, tune
from labagent.surrogates.unlike import MIN_PARTS, unlike_parts
from labagent.surrogates.validation import Protocol, Validation, averaged
from labagent.tables.dataset import Dataset

ALL_PARTS = "mean"


@dataclass(frozen=True)
class Plan:
    models: Sequence[str] = tuple(KINDS)
    protocol: Protocol | None = None
    """None for the quick one."""
    tune: Method | None = None
    trials: int = 20
    jobs: int | None = None
    seed: int = 0


def compare(data: Dataset, plan: Plan | None = None, progress: Progress = quiet) -> Comparison:
    plan = plan or Plan()
    hyperparameters = {model: dict(kind_of(model).defaults) for model in plan.models}
    protocol, everything = plan.protocol or Protocol.quick(len(data.parts)), Rows.of(data)
    chosen, folds = _deal(everything, data.parts, protocol, np.random.default_rng(plan.seed))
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
    outcomes = in_parallel(
        "Validated", _tasks(whole, hyperparameters), plan.jobs, stage(progress, 0.5 * bool(plan.tune), 1)
    )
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
        protocol=protocol.describe(int((folds >= 0).sum()), len(data)),
        ranking=sorted(ranking, key=lambda score: (-score.pick_score, score.peak_rmse)),
        scores=scores,
        details=[detail for _, detail in results],
        noise_levels=protocol.noise_levels,
        unlike=unlike,
        hyperparameters=hyperparameters,
    )


def _tasks(whole: Validation, models: dict[str, Setting]) -> dict[str, Callable[[], list[tuple[Score, Detail]]]]:
    """The shared network takes all parts at once. It is the longest task, so it goes first."""
    tasks = {SHARED: whole.run} if SHARED in models else {}
    for part, name in enumerate(whole.names):
        own = replace(whole, rows=whole.rows.on_part(part), folds=whole.folds[whole.rows.parts == part])
        for model, hyperparameters in models.items():
            if model != SHARED:
                tasks[f"{model} on part {name}"] = replace(own, model=model, hyperparameters=hyperparameters).run
    return dict(tasks)


def _deal(rows: Rows, names: list[str], protocol: Protocol, rng: np.random.Generator) -> tuple[Indices, Indices]:
    """The rows to use and their folds. As many again are spare, if a part has them."""
    chosen, folds = [], []
    for part, name in enumerate(names):
        own = rng.permutation(np.flatnonzero(rows.parts == part))
        most = min(protocol.rows or len(own), len(own))
        if most < (least := max(MIN_ROWS, 2 * protocol.folds)):
            raise InputError(f"part '{name}' has {most} usable rows, and {protocol.folds} folds need {least}")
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
    return in_parallel("Tuned", tasks, plan.jobs, progress)
