"""Stock is read as often as the bench's drift calls for, and noise is learned for each bench."""

import numpy as np
import pytest

from labagent.baseline import Baseline
from labagent.run import Run


def follow(noise, drift_per_run, seed=0, runs=400):
    """How many stock runs the schedule takes, and the root mean square error of its level."""
    rng, baseline = np.random.default_rng(seed), Baseline({}, frozenset({"f"}))
    stock_runs, since, errors = 0, np.inf, []
    for number in range(1, runs):
        level = 100 * (1 + drift_per_run * number)
        is_stock = since >= baseline.gap("main")
        reading = {"f": level * (1 + noise * rng.standard_normal())}
        baseline.observe(Run(number, {}, {}, is_stock=is_stock, status="ok", metrics=reading))
        stock_runs, since = stock_runs + is_stock, 0 if is_stock else since + 1
        errors.append(baseline.stock("main", 0)["f"] / level - 1)
    return stock_runs, np.sqrt(np.mean(np.square(errors)))


def test_a_quiet_bench_needs_few_stock_runs():
    assert follow(noise=0.0005, drift_per_run=0)[0] <= 9


def test_noise_alone_needs_few_more():
    assert np.median([follow(0.01, 0, seed)[0] for seed in range(9)]) <= 14


def test_drift_is_followed_closely():
    stock_runs, error = follow(noise=0.002, drift_per_run=0.001)
    assert stock_runs > 25
    assert error < 0.01


def test_each_bench_has_its_own_noise():
    rng, baseline = np.random.default_rng(0), Baseline({}, frozenset({"f"}))
    sizes = {"calm": 0.1, "rough": 3.0}
    for number in range(100):
        for bench, size in sizes.items():
            reading = {"f": rng.normal(100, size)}
            baseline.observe(Run(number, {}, {}, is_stock=True, bench=bench, status="ok", metrics=reading))
    assert {bench: baseline.noise(bench, 0)["f"] for bench in sizes} == pytest.approx(sizes, rel=0.25)
