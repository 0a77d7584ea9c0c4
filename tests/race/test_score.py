import numpy as np
import pytest

from benchmarks.race import curves
from benchmarks.race.curves import Curve
from benchmarks.race.judge import Outcome
from benchmarks.race.score import geometric_mean, standing, worth


def seeds(*steps, count=3):
    return [
        Curve("tool", "problem", seed, 10.0, 100, steps=[(run, cost, 0) for run, cost in steps])
        for seed in range(count)
    ]


@pytest.mark.parametrize(
    ("cost", "overshoot", "expected"), [(6, 0, 6), (6, 0.005, 8), (6, 0.01, 10), (6, 3, 10), (12, 0.5, 12)]
)
def test_a_broken_limit_forfeits_the_gain_but_never_helps(cost, overshoot, expected):
    curve = Curve("tool", "problem", 0, stock=10.0, steps=[(2, cost, overshoot)])
    assert worth(curve, 3).tolist() == [10, expected, expected]


def test_no_recommendation_is_worth_stock_and_curves_survive_storage(tmp_path):
    curve = Curve("tool", "problem", 0, stock=10.0)
    for run, truth in enumerate([None, Outcome(4, (-0.2,)), Outcome(4, (-0.2,)), None], start=1):
        curve.record(run, truth)
    curves.store(curve, tmp_path)
    stored = curves.load(tmp_path, ["tool"])["tool", "problem", 0]
    assert worth(stored, stored.runs).tolist() == [10, 4, 4, 10]


def test_the_best_peer_is_charged_only_until_it_reaches_its_own_level():
    peers = {"good": seeds((20, 7), (60, 5)), "quick": seeds((2, 6)), "lucky": seeds((2, 1), count=1)}
    result = standing(peers, {"auto": seeds((15, 5), (30, 3))})
    assert (result.best_peer, result.level) == ("good", 5)
    assert result.speed_up("auto")[0] == 60 / 15


def test_of_peers_that_end_level_the_faster_is_the_one_to_beat():
    assert standing({"slow": seeds((90, 5)), "fast": seeds((30, 5))}, {}).best_peer == "fast"


def test_a_level_never_reached_counts_against_whoever_missed_it():
    result = standing({"peer": seeds((100, 5))}, {"auto": seeds((2, 5.1))})
    assert not result.reached("auto")
    assert result.speed_up("auto")[0] == 0.5


def test_one_good_seed_does_not_carry_the_mean_and_the_interval_shows_it():
    ours = seeds((10, 4), count=1) + seeds((50, 4))
    ratios = standing({"peer": seeds((100, 5))}, {"auto": ours}).speed_up("auto")
    assert ratios[0] == 2
    assert set(ratios[1:]) == {2, 10}


def test_a_win_and_an_equal_loss_cancel():
    assert geometric_mean([np.array([4.0]), np.array([0.25])]) == pytest.approx([1])
