"""From a data set to a law: a surrogate, then policies for each part and for all parts together."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from labagent.errors import InputError, suggest
from labagent.knob import Value
from labagent.law.arena import Arena, Subject
from labagent.law.assessment import Assessor
from labagent.law.domain import as_measured
from labagent.law.effort import Effort
from labagent.law.failures import failure_fences
from labagent.law.file import Across, Answer, LawFile, PartModel
from labagent.law.findings import Training
from labagent.law.gaps import gap_fences
from labagent.law.law import ACROSS, Law
from labagent.law.policy import Menu, levels_of
from labagent.law.reinforce import Course
from labagent.surrogates.base import Progress, quiet, stage
from labagent.surrogates.kinds import SHARED, kind_of
from labagent.surrogates.parallel import in_parallel
from labagent.surrogates.per_part import PerPart
from labagent.surrogates.rows import Rows
from labagent.surrogates.shared import SharedNetwork
from labagent.surrogates.shared_fit import fit_shared
from labagent.surrogates.unlike import unlike_parts
from labagent.tables.dataset import Dataset

BEST_ROWS = 8


@dataclass(frozen=True)
class Options:
    model: str = SHARED
    hyperparameters: Mapping[str, Value] = field(default_factory=dict)
    across: Across = "mean"
    unknown: Sequence[str] = ()
    """Conditions that the law will never be told."""
    set_aside: Sequence[str] | None = None
    """Parts to leave out of the answers for all parts; by default, those that are unlike the rest."""
    part_column: str = "part"
    spec: float | None = None
    effort: float = 1.0
    jobs: int | None = 1
    """None for a process on each core."""
    seed: int = 0


def train_law(data: Dataset, options: Options | None = None, progress: Progress = quiet) -> tuple[Law, Training]:
    started, options, data = time.monotonic(), options or Options(), as_measured(data)
    _check(options, data)
    rows = Rows.of(data)
    with threadpool_limits(1):  # the matrices are too small to share out
        network = fit_shared(rows, options.seed, options.effort, stage(progress, 0, 0.3))
        set_aside = dict.fromkeys(options.set_aside or (), "you asked for it")
        if options.set_aside is None:
            set_aside = unlike_parts(network, rows, data.parts)
        arena, subjects = _arena(data, rows, network, options), _subjects(data.parts, set_aside)
        scale = options.effort * kind_of(options.model).effort
        effort = Effort.of(len(data), len(data.parts), bool(data.conditions), scale)
        answers = _answers(arena, rows, subjects, options, effort, stage(progress, 0.3, 0.88))
        file = LawFile(
            target=data.target_name,
            minimize=data.minimize,
            model=options.model,
            knobs=data.knobs,
            levels=arena.menu.levels,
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
        assessor = Assessor(law := Law(file), arena, subjects, effort.search, np.random.default_rng(options.seed))
        return law, assessor.findings(len(data), options.spec, started, stage(progress, 0.88, 1))


def _check(options: Options, data: Dataset) -> None:
    kind_of(options.model)
    for name in set(options.unknown) - data.conditions.keys():
        raise InputError(f"--unknown: '{name}' is not a condition; {suggest(name, data.conditions)}")
    for name in set(options.set_aside or ()) - set(data.parts):
        raise InputError(f"--set-aside: '{name}' is not a part; {suggest(name, data.parts)}")
    if set(options.set_aside or ()) == set(data.parts):
        raise InputError("--set-aside: that leaves no part; keep at least one")
    if not np.isfinite([options.effort, options.spec or 0]).all():
        raise InputError("--effort and --spec should be finite numbers")


def _arena(data: Dataset, rows: Rows, network: SharedNetwork, options: Options) -> Arena:
    menu = Menu(data.knobs, {name: levels_of(knob) for name, knob in data.knobs.items()})
    is_shared = options.model == SHARED
    surrogate = network if is_shared else PerPart.fit(options.model, rows, options.seed, options.hyperparameters)
    fences = [*gap_fences(menu, rows), *failure_fences(data, rows)]
    return Arena(surrogate, network.flattening, data.space, menu, dict(data.conditions), fences)


def _subjects(parts: list[str], set_aside: Mapping[str, str]) -> list[Subject]:
    """In the order of a law's answers. Where one part is sound, it stands for all."""
    subjects = [Subject(f"part {name}", (number,)) for number, name in enumerate(parts)]
    sound = tuple(number for number, name in enumerate(parts) if name not in set_aside)
    return subjects + [
        Subject(f"{across} of parts", sound, across == "worst") if len(sound) > 1 else subjects[sound[0]]
        for across in ACROSS
    ]


def _answers(
    arena: Arena, rows: Rows, subjects: list[Subject], options: Options, effort: Effort, progress: Progress
) -> list[Answer]:
    choices = arena.menu.nearest(rows.points[np.argsort(-rows.merit)[:1000]])
    good = choices[arena.legal(choices)][:BEST_ROWS]
    if not len(good):
        raise InputError("the best rows of the data break the campaigns' rules; give campaigns with the same rules")
    known = np.array([name not in options.unknown for name in arena.conditions], dtype=bool)
    course = Course(arena, known, good, effort, options.seed)
    # A forest can take gigabytes, too much to copy to every process.
    jobs = options.jobs if options.model == SHARED and known.any() else 1
    answers: dict[Subject, Answer] = {}

    def train(teams: list[list[Subject]], start: Answer | None, progress: Progress) -> None:
        tasks = {_name(team): partial(course.answers, team, start) for team in teams}
        for found in in_parallel("Trained the law for", tasks, jobs, progress).values():
            answers.update(found)

    singles, pooled = subjects[: rows.part_count], [[subject] for subject in subjects if len(subject.parts) > 1]
    train([singles[first :: effort.networks] for first in range(effort.networks)], None, stage(progress, 0, 0.7))
    train(pooled, answers[singles[subjects[-1].parts[0]]], stage(progress, 0.7, 1))
    return [answers[subject] for subject in subjects]


def _name(team: list[Subject]) -> str:
    return team[0].name if len(team) == 1 else f"{team[0].name} and {len(team) - 1} more"
