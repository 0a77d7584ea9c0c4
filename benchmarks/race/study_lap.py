"""Takes one of labagent's optimizers round a course, through the public `Study`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.race.course import Course
from labagent import Run, Study


def study_runs(
    course: Course, optimizer: dict[str, Any], seed: int, folder: Path | None = None
) -> Iterator[tuple[Study, Run]]:
    """The study and its latest run, after each run. It has no budget, so it never confirms."""
    with Study({**course.problem, "optimizer": optimizer, "seed": seed}, folder) as study:
        while run := study.ask():
            metrics = course.measure(run.knobs, run.conditions)
            yield study, study.tell(run, metrics) if metrics else study.fail(run, "the setting does not work")
