"""From a data set to a law: a surrogate, then a policy for each part and for all parts together."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from threadpoolctl import threadpool_limits

from labagent.errors import InputError, suggest
from labagent.knob import Value
from labagent.law.arena import Arena, Subject
from labagent.law.assessment import MONTE_CARLO_SAMPLES, Assessor
from labagent.law.domain import as_measured
from labagent.law.file import Across, Answer, LawFile, Matrix, PartModel
from labagent.law.findings import Training
from labagent.law.law import ACROSS, Law
from labagent.law.policy import Menu, levels_of
from labagent.law.reinforce import Learner
from labagent.law.search import best_worst_case
from labagent.surrogates.base import Indices, Progress, quiet, stage
from labagent.surrogates.kinds import SHARED, kind_of
from labagent.surrogates.per_part import PerPart
from labagent.surrogates.rows import Rows
from labagent.surrogates.shared import SharedNetwork
from labagent.surrogates.shared_fit import fit_shared, peak_error
from labagent.surrogates.unlike import unlike_parts
from labagent.tables.dataset import Dataset

AUTO, RUGGED = "auto", "extra-trees"
MOST_ROWS_FOR_TREES = 50_000
PARTS_AT_FULL_EFFORT = 16


@dataclass(frozen=True)
class Options:
    model: str = AUTO
    """A kind of surrogate. "auto" is the shared network, unless trees are clearly better at the peak."""
    hyperparameters: Mapping[str, Value] = field(default_factory=dict)
    across: Across = "mean"
    unknown: Sequence[str] = ()
    """Conditions that the law will never be told."""
    set_aside: Sequence[str] | None = None
    """Parts to leave out of the answers for all parts; by default, those that are unlike the rest."""
    part_column: str = "part"
    spec: float | None = None
    effort: float = 1.0
    seed: int = 0


def train_law(data: Dataset, options: Options | None = None, progress: Progress = quiet) -> tuple[Law, Training]:
    started, options, data = time.monotonic(), options or Options(), as_measured(data)
    _check(options, data)
    rows, rng = Rows.of(data), np.random.default_rng(options.seed)
    with threadpool_limits(1):  # the matrices are too small to share out
        network = fit_shared(rows, options.seed, options.effort, stage(progress, 0, 0.3))
        model = _chosen_model(rows, network, rng) if options.model == AUTO else options.model
        progress(f"Fitting {model}", 0.3)
        surrogate = network if model == SHARED else PerPart.fit(model, rows, options.seed, options.hyperparameters)
        menu = Menu(data.knobs, {name: levels_of(knob) for name, knob in data.knobs.items()})
        arena = Arena(surrogate, network.flattening, data.space, menu, dict(data.conditions))
        set_aside = dict.fromkeys(options.set_aside or (), "set aside by request")
        if options.set_aside is None:
            set_aside = unlike_parts(network, rows, data.parts)
        subjects = _subjects(data.parts, set_aside)
        effort = options.effort * kind_of(model).effort * min(PARTS_AT_FULL_EFFORT / len(data.parts), 1) ** 0.7
        answers = _answers(arena, subjects, options, effort, stage(progress, 0.3, 0.88))
        law = Law(
            LawFile(
                target=data.target_name,
                minimize=data.minimize,
                model=model,
                knobs=data.knobs,
                levels=menu.levels,
                rules=data.rules,
                conditions=arena.conditions,
                unknown=list(options.unknown),
                parts=data.parts,
                part_column=options.part_column,
                set_aside=set_aside,
                across=options.across,
                answers=answers,
                part_model=PartModel.of(network),
            )
        )
        assessor = Assessor(law, arena, subjects, effort, rng)
        return law, Training(
            target=data.target_name,
            minimize=data.minimize,
            model=model,
            rows=len(data),
            unknown=list(options.unknown),
            across=options.across,
            set_aside=set_aside,
            contests=assessor.contests(stage(progress, 0.88, 0.97)),
            monte_carlo_samples=MONTE_CARLO_SAMPLES,
            fixed_setting=law(),
            spec=options.spec,
            margins=assessor.margins(options.spec),
            map=assessor.map(),
            seconds=time.monotonic() - started,
        )


def _check(options: Options, data: Dataset) -> None:
    if options.model != AUTO:
        kind_of(options.model)
    for name in set(options.unknown) - data.conditions.keys():
        raise InputError(f"--unknown: '{name}' is not a condition; {suggest(name, data.conditions)}")
    for name in set(options.set_aside or ()) - set(data.parts):
        raise InputError(f"--set-aside: '{name}' is not a part; {suggest(name, data.parts)}")
    if set(options.set_aside or ()) == set(data.parts):
        raise InputError("--set-aside: that leaves no part; keep at least one")
    if not np.isfinite([options.effort, options.spec or 0]).all():
        raise InputError("--effort and --spec should be finite numbers")


def _chosen_model(rows: Rows, network: SharedNetwork, rng: np.random.Generator) -> str:
    """Trees suit small rugged tables, such as exhaustive ones. They are slow to ask, so they must win clearly."""
    if len(rows) > MOST_ROWS_FOR_TREES:
        return SHARED
    train, test = rows.split(rng, len(rows))
    return RUGGED if peak_error(PerPart.fit(RUGGED, train), test, network.flattening) < network.error else SHARED


def _subjects(parts: list[str], set_aside: Mapping[str, str]) -> list[Subject]:
    """In the order of a law's answers. Where one part is sound, it stands for all."""
    subjects = [Subject(f"part {name}", (number,)) for number, name in enumerate(parts)]
    sound = tuple(number for number, name in enumerate(parts) if name not in set_aside)
    return subjects + [
        Subject(f"{across} of parts", sound, across == "worst") if len(sound) > 1 else subjects[sound[0]]
        for across in ACROSS
    ]


def _answers(
    arena: Arena, subjects: list[Subject], options: Options, effort: float, progress: Progress
) -> list[Answer]:
    rng = np.random.default_rng([options.seed, 1])
    known = np.array([name not in options.unknown for name in arena.conditions], dtype=bool)
    good: Indices = arena.random_choices(rng, 2000)[:2]
    if not len(good):
        raise InputError("no setting within the measured values obeys all the rules")
    answers: dict[Subject, Answer] = {}
    for subject in (distinct := dict.fromkeys(subjects)):
        progress(f"Training the law for {subject.name}", len(answers) / len(distinct))
        fixed = best_worst_case(arena, subject, effort, rng, good)
        good = np.vstack([good[-8:], fixed])
        layers = Learner(arena, subject, known, rng).train(good, effort).layers if known.any() else []
        answers[subject] = Answer(policy=list(map(Matrix.of, layers)), fixed=fixed.tolist())
    return [answers[subject] for subject in subjects]
