"""The commands that train, apply and export a tuning law."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from labagent.cli import learning
from labagent.cli.program import new_app
from labagent.errors import InputError

if TYPE_CHECKING:
    from labagent.law.findings import Training
    from labagent.space import Setting

app = new_app("Train, apply and export tuning laws.")

LawPath = Annotated[Path, typer.Argument(metavar="LAW", help="A file from `labagent law train`.")]
Part = Annotated[str | None, typer.Option(metavar="ID", help="A part that it was trained on; by default, all parts.")]
Across = Annotated[Literal["mean", "worst"] | None, typer.Option(help="How all parts combine; by default, as trained.")]
Unknown = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Conditions to hold to their worst case.")]


@app.command()
def train(
    data: learning.Data,
    out: Annotated[Path, typer.Option(metavar="LAW", help="The law file to write.")],
    target: learning.Target = None,
    knobs: learning.Knobs = None,
    conditions: learning.Conditions = None,
    part: learning.PartColumn = None,
    minimize: learning.Minimize = None,
    model: Annotated[str | None, typer.Option(metavar="KIND", help="The surrogate; by default, shared.")] = None,
    comparison: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Use the model and hyperparameters that `surrogates` found.")
    ] = None,
    across: Annotated[Literal["mean", "worst"], typer.Option(help="How parts combine when none is named.")] = "mean",
    unknown: Unknown = None,
    set_aside: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Faulty parts, or 'none'; by default, found for you.")
    ] = None,
    spec: Annotated[float | None, typer.Option(metavar="X", help="The target's limit, to state margins by.")] = None,
    effort: Annotated[float, typer.Option(min=0.01, max=100, metavar="X", help="Scales the training time.")] = 1.0,
    jobs: learning.Jobs = None,
    seed: learning.Seed = 0,
) -> None:
    """Train a law that gives the best setting for any conditions."""
    from labagent.law.training import Options, train_law
    from labagent.surrogates.kinds import SHARED
    from labagent.surrogates.saved import read_recommendation
    from labagent.tables.dataset import load_dataset

    _check_destination(out)
    if not target:
        _refuse_limits(data)
    found = read_recommendation(comparison) if comparison else None
    model = model or (found.model if found else SHARED)
    options = Options(
        model=model,
        hyperparameters=found.hyperparameters.get(model, {}) if found else {},
        across=across,
        unknown=learning.names(unknown),
        set_aside=None if set_aside is None else [name for name in learning.names(set_aside) if name != "none"],
        part_column=part or "part",
        spec=spec,
        effort=effort,
        jobs=jobs,
        seed=seed,
    )
    dataset = load_dataset(data, target, learning.names(knobs), learning.names(conditions), part, minimize)
    law, training = train_law(dataset, options, learning.progress_lines())
    law.save(out)
    print(_summary(training), f"Law: {out}", sep="\n")
    learning.write_report("law", training, _report_folder(out))


@app.command()
def apply(
    law_file: LawPath,
    case: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME=VALUE]...", help="Those left out are held to their worst case.")
    ] = None,
    cases: Annotated[Path | None, typer.Option(metavar="TABLE", help="A table of cases; the answer is CSV.")] = None,
    part: Part = None,
    across: Across = None,
    unknown: Unknown = None,
) -> None:
    """Give the setting for one case, as JSON, or for a table of cases."""
    import json

    from labagent.law import Law
    from labagent.law.cases import answer_table, parse_case

    law = Law.load(law_file)
    if cases and case:
        raise InputError("give either NAME=VALUE pairs or --cases, not both")
    if cases:
        answer_table(law, cases, part, across, learning.names(unknown), sys.stdout)
    else:
        print(json.dumps(law(parse_case(law, learning.names(case), learning.names(unknown)), part, across)))


@app.command()
def export(
    law_file: LawPath,
    form: Annotated[Literal["c", "csv"], typer.Option("--format", help="C source, or a look-up table.")] = "c",
    part: Part = None,
    across: Across = None,
    unknown: Unknown = None,
    steps: Annotated[
        int | None, typer.Option(min=2, metavar="N", help="Table entries along each continuous condition.")
    ] = None,
) -> None:
    """Write the law to stdout, for firmware."""
    from labagent.law import Law
    from labagent.law.c_source import c_source
    from labagent.law.cases import lookup_table

    law = Law.load(law_file)
    if form == "csv":
        lookup_table(law, steps, part, across, learning.names(unknown), sys.stdout)
    elif unknown or steps:
        raise InputError("--unknown and --steps are for --format csv; the C function takes LAW_UNKNOWN instead")
    else:
        sys.stdout.write(c_source(law, None if part is None and across is None else law.subject(part, across)))


def _report_folder(out: Path) -> Path:
    return out.with_name(f"{out.name}.report")


def _check_destination(out: Path) -> None:
    """Before the training, which would be lost."""
    from labagent.law.file import check_replaceable

    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        check_replaceable(out)
        if _report_folder(out).is_file():
            raise InputError(f"{_report_folder(out)} is a file, where the report's folder would go; remove it")
    except (InputError, OSError) as error:
        raise InputError(f"--out: {error}") from None


def _refuse_limits(sources: list[Path]) -> None:
    """A law that served the objective alone would break them."""
    from labagent.record import Record

    for folder in filter(Path.is_dir, sources):
        if limits := (goal := Record.load(folder, with_runs=False).problem.goal).limits:
            penalty = f"10 * max(0, ({limits[0].small.text}) - ({limits[0].large.text}))"
            objective = goal.objective.text
            example = f'"({objective}) + {penalty}" --minimize' if goal.minimize else f'"({objective}) - {penalty}"'
            raise InputError(
                f"{folder}: its goal has limits, and a law serves one figure. Give that as --target: the objective "
                f"alone, or with a weighted penalty for each limit, as in --target {example}"
            )


def _summary(training: "Training") -> str:
    from labagent.cli.display import aligned
    from labagent.clock import duration

    held = f", with {', '.join(training.unknown)} at their worst" if training.unknown else ""
    contests = [
        [each.subject, *(f"{x:.5g}" for x in (each.law, each.monte_carlo, each.fixed))] for each in training.contests
    ]
    margins = [
        [each.part, f"{each.worst:.5g}", "" if each.margin is None else f"{each.margin:+.4g}", _pairs(each.conditions)]
        for each in training.margins
    ]
    return "\n".join(
        [
            f"Trained on {training.rows:,} rows with the {training.model} surrogate in {duration(training.seconds)}.",
            *(f"Part {name} is set aside: {why}." for name, why in training.set_aside.items()),
            "",
            f"Predicted mean {training.target}{held} ({'less' if training.minimize else 'more'} is better):",
            *aligned([["", "law", f"Monte Carlo ({training.monte_carlo_samples:,})", "best fixed setting"], *contests]),
            "",
            f"The fixed setting with the best worst case, by the {training.across} of the parts:",
            _pairs(training.fixed_setting),
            *aligned(
                [
                    ["part", "worst case", "" if training.spec is None else "margin", "in" if margins[0][-1] else ""],
                    *margins,
                ]
            ),
            "",
        ]
    )


def _pairs(values: "Setting") -> str:
    return " ".join(
        f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value}" for name, value in values.items()
    )
