"""What the commands that learn from data share: their options, their progress and their reports."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from labagent.throttle import Throttle

Data = Annotated[
    list[Path], typer.Argument(metavar="DATA...", help="Campaign folders, or tables: CSV, TSV, Excel or Parquet.")
]
Target = Annotated[str | None, typer.Option(metavar="COLUMN", help="The figure of merit: a column or an expression.")]
Knobs = Annotated[list[str] | None, typer.Option(metavar="A,B", help="The columns that are knobs.")]
Conditions = Annotated[list[str] | None, typer.Option(metavar="A,B", help="The columns that are conditions.")]
PartColumn = Annotated[str | None, typer.Option(metavar="COLUMN", help="The column that names the part.")]
Minimize = Annotated[
    bool | None,
    typer.Option("--minimize/--maximize", help="Whether less of the target is better; by default, more is."),
]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Processes; by default one for each core.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same result.")]

log = logging.getLogger(__name__)


def names(lists: list[str] | None) -> list[str]:
    """From an option that takes commas and may be repeated."""
    return [name.strip() for text in lists or [] for name in text.split(",") if name.strip()]


def progress_lines() -> Callable[[str, float], None]:
    lines = Throttle(2.0)
    return lambda activity, share: lines.run(lambda: log.info("%3.0f%% %s", 100 * share, activity))


def write_report(subject_name: str, subject: object, folder: Path) -> None:
    from labagent import plugins

    if subject_name in plugins.catalogue("reporter"):
        folder.mkdir(exist_ok=True)
        print(f"Report: {plugins.find('reporter', subject_name)(subject, folder)}")
