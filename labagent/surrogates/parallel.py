"""Independent tasks on all cores."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import joblib
from threadpoolctl import threadpool_limits

from labagent.surrogates.base import Progress

T = TypeVar("T")


def in_parallel(verb: str, tasks: Mapping[str, Callable[[], T]], jobs: int | None, progress: Progress) -> dict[str, T]:
    """The results by name, in the tasks' order. With `jobs` None there is a process for each core."""
    workers = joblib.Parallel(min(jobs or joblib.cpu_count(), len(tasks) or 1), return_as="generator_unordered")
    results = {}
    for name, result in workers(joblib.delayed(_run)(*each) for each in tasks.items()):
        results[name] = result
        progress(f"{verb} {name}", len(results) / len(tasks))
    return {name: results[name] for name in tasks}


def _run(name: str, task: Callable[[], T]) -> tuple[str, T]:
    with threadpool_limits(1):
        return name, task()
