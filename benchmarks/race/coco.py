"""Courses on COCO's noisy and mixed-integer functions (Hansen et al., numbbo/coco), first instance."""

from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.race.course import Course, Metrics, Setting

Noise = Callable[[float, np.random.Generator], float]


def moderate_cauchy(gap: float, rng: np.random.Generator) -> float:
    """One reading in twenty is an outlier, of either sign."""
    return gap + 0.01 * max(0.0, 1000 + (rng.random() < 0.05) * rng.standard_cauchy())


def moderate_gaussian(gap: float, rng: np.random.Generator) -> float:
    return gap * rng.lognormal(0, 0.01)


def noisy_course(function: int, dimension: int, noise: Noise, seed: int) -> Course:
    """A bbob-noisy function, as the bbob function under it and its noise model.

    COCO's own noisy suite neither takes a seed nor shows the noise-free value.
    """
    import cocoex

    bare = cocoex.BareProblem("bbob", function, dimension, 1)
    optimum = bare.best_value()
    rng = np.random.default_rng(seed)
    knobs = [{"low": -5.0, "high": 5.0, "stock": 0.0}] * dimension
    return _course(knobs, lambda x: optimum + noise(bare(x) - optimum, rng), bare)


def mixed_integer_course(function: int, dimension: int) -> Course:
    import cocoex

    suite = cocoex.Suite("bbob-mixint", "", "")
    mixed = suite.get_problem_by_function_dimension_instance(function, dimension, 1)
    knobs = []
    for place, bounds in enumerate(zip(mixed.lower_bounds, mixed.upper_bounds, mixed.initial_solution, strict=True)):
        kind = int if place < mixed.number_of_integer_variables else float
        knobs.append(dict(zip(("low", "high", "stock"), map(kind, bounds), strict=True)))
    return _course(knobs, mixed, mixed)


def _course(knobs: list[Any], noisy: Callable[[Any], float], exact: Callable[[Any], float]) -> Course:
    named = {f"x{place}": knob for place, knob in enumerate(knobs)}

    def reader(function: Callable[[Any], float]) -> Callable[[Setting, Setting], Metrics]:
        return lambda setting, _: {"f": float(function(np.array([setting[name] for name in named], float)))}

    return Course({"knobs": named, "goal": {"minimize": "f"}}, reader(noisy), reader(exact))
