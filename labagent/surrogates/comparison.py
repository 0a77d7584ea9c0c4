"""Comparing the kinds of surrogate on a data set, in parallel."""

from collections.abc import Callable, Collection, Sequence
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
from labagent.surrogates.validation import Protocol, Validation, over_folds, over_parts
from labagent.tables.dataset import Dataset

DOUBT, LEAST_LOSS = 20, 0.005  # chance moves what picks lose by DOUBT times itself, over the root of the rows tested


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
    protocol, everything = plan.protocol or Protocol.quick(len(data.parts), len(data)), Rows.of(data)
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
    scores, details = _race(whole, hyperparameters, unlike, plan.jobs, stage(progress, 0.5 * bool(plan.tune), 1))
    return Comparison(
        target=data.target_name,
        minimize=data.minimize,
        parts=data.parts,
        rows=len(data),
        protocol=protocol.describe(int((folds >= 0).sum()), len(data)),
        ranking=over_parts(score for score in scores if score.part not in unlike),
        scores=scores,
        details=details,
        noise_levels=protocol.noise_levels,
        unlike=unlike,
        hyperparameters=hyperparameters,
    )


def _race(
    whole: Validation, models: dict[str, Setting], unlike: Collection[str], jobs: int | None, progress: Progress
) -> tuple[list[Score], list[Detail]]:
    """Fold by fold. In a race, a model drops out if its picks lose over twice the leader's, until one is left."""
    results, left, count = list[tuple[Score, Detail | None]](), models, whole.protocol.folds
    for fold in range(count):
        own_stage = stage(progress, fold / count, (fold + 1) / count)
        for outcome in in_parallel(
            f"Validated fold {fold + 1} of", _tasks(whole, left, fold), jobs, own_stage
        ).values():
            results += outcome
        results.sort(key=lambda result: list(models).index(result[0].model))
        scores = over_folds(score for score, _ in results)
        if whole.protocol.is_race and len(models) > 1:
            ranking = over_parts(score for score in scores if score.model in left and score.part not in unlike)
            loss = 1 - ranking[0].pick_score
            bar = 1 - 2 * loss - DOUBT * (loss + LEAST_LOSS) / np.sqrt((whole.folds <= fold).sum())
            left = {score.model: models[score.model] for score in ranking if score.pick_score >= bar}
            if len(left) == 1:
                break
    return scores, [detail for _, detail in results if detail]


def _tasks(
    whole: Validation, models: dict[str, Setting], fold: int
) -> dict[str, Callable[[], list[tuple[Score, Detail | None]]]]:
    """The shared network takes all parts at once. It is the longest task, so it goes first."""
    validations = {SHARED: whole} if SHARED in models else {}
    for part, name in enumerate(whole.names):
        own = replace(whole, rows=whole.rows.on_part(part), folds=whole.folds[whole.rows.parts == part])
        for model, hyperparameters in models.items():
            if model != SHARED:
                validations[f"{model} on part {name}"] = replace(own, model=model, hyperparameters=hyperparameters)
    return {name: partial(validation.run, fold) for name, validation in validations.items()}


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
