"""The command that compares surrogate models."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from labagent.cli import learning

if TYPE_CHECKING:
    from labagent.surrogates.findings import Comparison

_COLUMNS = {
    "pick_score": "pick score",
    "peak_rmse": "peak RMSE",
    "test_r2": "test R2",
    "overfitting_gap": "MSE gap",
    "noise_mse": "noise MSE",
    "monte_carlo_best": "MC best",
    "fit_seconds": "fit s",
    "predict_microseconds": "us/row",
    "folds": "folds",
}


def surrogates(
    data: learning.Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where scores.csv and the report go.")],
    target: learning.Target = None,
    knobs: learning.Knobs = None,
    conditions: learning.Conditions = None,
    part: learning.PartColumn = None,
    minimize: learning.Minimize = None,
    models: Annotated[list[str] | None, typer.Option(metavar="A,B", help="By default, every kind.")] = None,
    tune: Annotated[
        Literal["random", "halving", "auto"] | None, typer.Option(help="Search the hyperparameters first.")
    ] = None,
    trials: Annotated[int, typer.Option(min=1, metavar="N", help="Fits that each search may cost.")] = 20,
    full: Annotated[bool, typer.Option("--full", help="The thesis's protocol, on all rows. It takes hours.")] = False,
    rows: Annotated[int | None, typer.Option(min=20, metavar="N", help="The most rows to fit for each part.")] = None,
    folds: Annotated[
        int | None, typer.Option(min=2, metavar="N", help="Test every model on so many; by default, the best on 3.")
    ] = None,
    jobs: learning.Jobs = None,
    seed: learning.Seed = 0,
) -> None:
    """Compare surrogate models of measured parts, and recommend one."""
    from dataclasses import replace

    from labagent.schema import within
    from labagent.surrogates.comparison import Plan, compare
    from labagent.surrogates.kinds import KINDS
    from labagent.surrogates.saved import SCORES, prepare_folder, save_comparison
    from labagent.surrogates.validation import Protocol
    from labagent.tables.dataset import load_dataset

    dataset = load_dataset(data, target, learning.names(knobs), learning.names(conditions), part, minimize)
    with within("--out"):
        prepare_folder(out)
    protocol = Protocol() if full else Protocol.quick(len(dataset.parts), len(dataset))
    protocol = replace(protocol, rows=rows or protocol.rows)
    protocol = replace(protocol, folds=folds, is_race=False) if folds else protocol
    plan = Plan(learning.names(models) or list(KINDS), protocol, tune, trials, jobs, seed)
    comparison = compare(dataset, plan, learning.progress_lines())
    save_comparison(comparison, out)
    print(_summary(comparison), f"Scores: {out / SCORES}", sep="\n")
    learning.write_report("surrogates", comparison, out)


def _summary(comparison: "Comparison") -> str:
    from labagent.cli.display import aligned

    rows = [[score.model, *(f"{getattr(score, name):.4g}" for name in _COLUMNS)] for score in comparison.ranking]
    best = comparison.ranking[0]
    return "\n".join(
        [
            *aligned(
                [["model", *_COLUMNS.values()], *(["-" if cell == "nan" else cell for cell in row] for row in rows)]
            ),
            "",
            textwrap.fill(comparison.protocol, 110),
            f"The best reading in the data is {best.data_best:.4g}, averaged over the parts like the table.",
            *(
                f"Part {name} is unlike the rest, and is left out of the table: {why}."
                for name, why in comparison.unlike.items()
            ),
            f"Recommended: {best.model}, whose picks are the best.",
        ]
    )
