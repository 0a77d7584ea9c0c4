"""Small campaigns for the tests of `auto`."""

from itertools import islice

import numpy as np

import labagent


def knobs(count, **more):
    return {f"x{index}": {"low": 0.0, "high": 1.0, "stock": 0.5, **more} for index in range(count)}


def bowl(setting, centre=0.3):
    return 1 + sum((value - centre) ** 2 for value in setting.values())


def search(study, measure, runs, bench="main"):
    """Take so many runs, or stop where confirmation begins. `measure` returns None for a bad setting."""
    taken = []
    for run in islice(iter(lambda: study.ask(bench), None), runs):
        if run.role == "confirmation":
            break
        metrics = measure(run)
        if metrics is None:
            study.fail(run, "does not work")
        else:
            study.tell(run, metrics)
        taken.append(run)
    return taken


def campaign(problem, measure, runs, folder=None):
    """The runs, and the best setting after them."""
    with labagent.Study(problem, folder) as study:
        return search(study, measure, runs), study.best()


def cells(runs):
    """The setting and case of each search run."""
    return [(*run.knobs.values(), run.case) for run in runs if not run.is_stock]


def noise(run, size=0.01, salt=0):
    """A factor that depends on the run's number alone."""
    return float(np.exp(size * np.random.default_rng([run.number, salt]).standard_normal()))
