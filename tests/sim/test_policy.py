import numpy as np
import pytest
from scipy.special import expit

from labagent import policy
from labagent.expression import Expression


def random_counters(rng):
    return policy.Counters(policy.ONE, *rng.integers(0, policy.ONE, 7, endpoint=True).tolist())


@pytest.mark.parametrize("levels", [1, 2, 10, 13, 20])
def test_thresholds_give_the_papers_rounded_sigmoid(levels):
    rng = np.random.default_rng(levels)
    chosen = set()
    for _ in range(1000):
        weights, counters = rng.integers(-3000, 3000, 8), random_counters(rng)
        level = policy.sigmoid_policy(weights.tolist(), levels)(counters)
        assert level == round((levels - 1) * expit(weights @ counters / policy.ONE**2))
        chosen.add(level)
    assert chosen == set(range(levels))


def test_argmax_picks_the_best_row_and_the_lower_of_a_tie():
    choose = policy.build_policy("argmax", "cpu", 13, {"cpu4_bias": 0.5, "cpu9_load": 1.0})
    idle = policy.Counters(policy.ONE, *[0] * 7)
    assert [choose(idle._replace(load=load)) for load in (0, 512, 513)] == [4, 4, 9]


def test_the_largest_dot_product_fits_32_bits():
    assert len(policy.Counters._fields) * policy.fixed(1e9) * policy.ONE < 2**31
    assert policy.fixed(-1e9) == -policy.fixed(1e9)


def test_counters_stay_in_range():
    assert [policy.share(*pair) for pair in [(1, 3), (5, 3), (-1, 3), (0, 0)]] == [341, 1024, 0, 0]
    assert [policy.heat(reading) for reading in (-5000, 60_000, 130_000)] == [0, 512, 1024]


@pytest.mark.parametrize(("time", "power", "reward"), [(10, 100, 0.5), (9, 80, 0.6), (12, 100, -1.0), (9, 250, 0.0)])
def test_reward(time, power, reward):
    values = {"time": time, "power": power, "stock.time": 10, "stock.power": 100}
    assert Expression(policy.REWARD)(values) == pytest.approx(reward)
