"""Error rates over 200 seeds, with 1% noise and 6% drift."""

import numpy as np
import pytest

from benchmarks.verdict import LIMITED, RATIO, campaigns, covered, improved
from labagent.statistics import largest_of


@pytest.mark.parametrize(("goal", "cases"), [(RATIO, 1), ({"minimize": "power"}, 1), (RATIO | {"across": "worst"}, 2)])
def test_no_gain_is_seldom_called_one(goal, cases):
    assert improved(campaigns(goal, power=1.0, cases=cases)) <= 0.05


def test_a_limit_broken_by_one_percent_seldom_passes():
    assert improved(campaigns(LIMITED, power=0.9, time=1.01)) <= 0.10


@pytest.mark.parametrize("cases", [1, 2])
def test_a_three_percent_gain_is_confirmed_and_intervals_cover_it(cases):
    results = campaigns(RATIO, power=0.97, cases=cases)
    assert improved(results) >= 0.80
    assert covered(results, 0.03) >= 0.90
    intervals = [result.interval for result in results if result.verdict == "improved"]
    assert np.mean([low <= 0.97 <= high for low, high in intervals]) >= 0.90


@pytest.mark.parametrize(("cases", "pairs", "worst_noise"), [(50, 2, 1), (50, 2, 10), (4, 5, 10), (4, 3, 0.1)])
def test_the_worst_cases_interval_covers_it_and_is_of_use_with_few_pairs(cases, pairs, worst_noise):
    rng, noise = np.random.default_rng(0), np.array([worst_noise] + [1] * (cases - 1))[:, None]
    truths = np.array([30] + [0] * (cases - 1))[:, None]
    intervals = np.array([largest_of(rng.normal(truths, noise, (cases, pairs))).interval for _ in range(200)])
    assert np.mean((intervals[:, 0] <= 30) & (intervals[:, 1] >= 30)) >= 0.90
    assert np.median(np.diff(intervals)) < 15 * worst_noise
