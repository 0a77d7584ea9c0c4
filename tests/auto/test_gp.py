"""The Gaussian process, against scikit-learn's, finite differences and plain linear algebra."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from labagent.optimizers.auto import gp
from labagent.optimizers.auto.draws import draws
from labagent.optimizers.auto.kernel import Circumstances, SettingKernel
from labagent.optimizers.auto.predictor import Predictor
from labagent.optimizers.auto.terrain import Terrain
from labagent.optimizers.auto.warp import Warp
from labagent.problem import Problem

MIXED = {
    "knobs": {
        "gain": {"low": -1.0, "high": 1.0},
        "block": {"values": [1, 2, 3, 4, 6, 8]},
        "mode": {"values": ["a", "b", "c"]},
        "fast": {"values": [False, True]},
        "fixed": {"values": [7]},
    },
    "conditions": {"load": {"values": ["x", "y"]}, "volts": {"low": 0.9, "high": 1.1}},
    "goal": {"minimize": "f"},
}
PLAIN = {"knobs": {name: {"low": 0.0, "high": 1.0} for name in "abc"}, "goal": {"minimize": "f"}}


def setting_up(table, count=30, hints=0, guides=0, benches=1):
    rng = np.random.default_rng(0)
    terrain = Terrain(Problem(table))
    points = terrain.problem.space.sample(rng, count)
    points[1] = points[0]
    cases = np.sort(rng.integers(terrain.case_count, size=count))
    where = Circumstances(cases, rng.integers(benches, size=count), rng.permutation(count) * 1.0)
    readings = np.exp(2 * points[:, 0] + points[:, 1] * points[:, 2]) + 0.1 * rng.normal(size=count)
    hinted = readings[:, None] + rng.normal(size=(count, hints))
    sample = gp.Sample(
        features=terrain.encode(points),
        where=where,
        readings=readings,
        hints=hinted,
        guides=rng.normal(size=(count, guides)),
        doubts=np.zeros(count),
        case_distances=terrain.case_distances,
        is_noisy=True,
        is_warped=True,
    )
    prior = terrain.prior(hints, benches)
    return terrain, points, sample, prior, 0.7 * rng.normal(size=prior.size)


@pytest.mark.parametrize(("is_noisy", "is_warped"), [(True, True), (True, False), (False, True)])
def test_gradient_matches_finite_differences(is_noisy, is_warped):
    _, _, sample, prior, causes = setting_up(MIXED, hints=2, guides=2, benches=3)
    sample = replace(sample, is_noisy=is_noisy, is_warped=is_warped, doubts=np.full(30, 0.01))
    numeric = approx_fprime(causes, lambda at: gp.Process(sample, prior, at).loss(), 1e-6)
    assert gp.Process(sample, prior, causes).gradient() == pytest.approx(numeric, abs=2e-3)


class Fixed:
    """A prior that leaves only a Matérn kernel and white noise."""

    def __init__(self, prior, causes):
        self.hyper = prior.values(causes)
        for name in ("effects", "rough", "pairs", "scatter", "wander", "trend", "bench"):
            self.hyper[name] = 0 * self.hyper[name]
        self.hyper["case_scale"] = self.hyper["bench_noise"] = np.ones(1)

    def values(self, _):
        return self.hyper


def test_matches_scikit_learn():
    terrain, points, sample, prior, causes = setting_up(PLAIN)
    prior = Fixed(prior, causes)
    process = gp.Process(replace(sample, is_warped=False), prior, np.zeros(0))
    hyper, spread = prior.hyper, sample.readings.std()
    kernel = hyper["smooth"].item() * kernels.Matern(hyper["apart"] ** -0.5, nu=2.5) + 2 * gp.CASE_OFFSET
    peer = GaussianProcessRegressor(kernel, alpha=hyper["noise"].item() + gp.JITTER, optimizer=None)
    peer.fit(points, (sample.readings - sample.readings.mean()) / spread)

    queries = np.random.default_rng(1).random((20, 3))
    ours = Predictor(process, terrain.shares, None)(terrain.encode(queries))
    mean, deviation = peer.predict(queries, return_std=True)
    assert ours.mean[:, 0] == pytest.approx(mean, abs=1e-4)
    assert ours.deviation[:, 0] == pytest.approx(deviation, abs=1e-4)
    constant = len(points) * (np.log(2 * np.pi) / 2 - np.log(spread))
    assert -process.loss() - constant == pytest.approx(peer.log_marginal_likelihood_value_, rel=1e-3)


@pytest.mark.parametrize("anchored", [False, True])
def test_predicting_all_cases_at_once_equals_the_textbook(anchored):
    terrain, points, sample, prior, causes = setting_up(MIXED)
    process = gp.Process(sample, prior, causes)
    pair = terrain.encode(np.vstack([terrain.problem.space.sample(np.random.default_rng(1), 1), points[:1]]))
    cases, offsets, count = process.cases.matrix, sample.offsets, terrain.case_count

    # The joint posterior of (query, anchor) x cases.
    own = np.kron(SettingKernel(process.hyper, pair).matrix, cases) + np.tile(offsets, (2, 2))
    rows = process.settings.against(pair)[0]
    cross = np.vstack([row * cases[:, sample.where.cases] + offsets[:, sample.where.cases] for row in rows])
    view = np.hstack([np.eye(count), -np.eye(count) * anchored])
    covariance = view @ (own - cross @ process.precision @ cross.T) @ view.T
    deviation = np.sqrt(covariance.diagonal())

    predictor = Predictor(process, terrain.shares, pair[np.array([1])] if anchored else None)
    ours = predictor(pair[np.array([0])])
    assert ours.mean[0] == pytest.approx((cross @ process.weights)[:count])
    assert ours.deviation[0] == pytest.approx(deviation)
    assert ours.unison[0] == pytest.approx(np.sqrt(covariance.mean()) / deviation.mean())


def test_fitting_finds_the_knob_that_matters():
    _, points, sample, prior, _ = setting_up(PLAIN)
    sample = replace(sample, readings=np.sin(6 * points[:, 1]))
    hyper = prior.values(gp.fit(sample, prior, np.zeros(prior.size), steps=30))
    assert hyper["apart"][1] > 5 * max(hyper["apart"][[0, 2]])


def test_a_guide_explains_what_the_knobs_cannot():
    _, points, sample, prior, _ = setting_up(PLAIN, guides=1)
    sample = replace(sample, readings=points[:, 0] - 2 * sample.guides[:, 0], is_warped=False)
    process = gp.Process(sample, prior, gp.fit(sample, prior, np.zeros(prior.size), steps=30))
    assert process.loadings * process.warp.unit == pytest.approx([-2], abs=0.02)


@pytest.mark.parametrize("softness", [0.01, 1.0, gp.NO_WARP])
def test_the_warp_keeps_order_and_can_be_undone(softness):
    warp = Warp(np.random.default_rng(0).lognormal(size=50), softness)
    readings = np.linspace(-5, 50, 100)
    assert (np.diff(warp(readings)) > 0).all()
    assert warp.inverse(warp(readings)) == pytest.approx(readings)


@pytest.mark.parametrize("metrics", range(2, 9))
def test_the_draws_of_several_metrics_are_nearly_independent(metrics):
    steps, weights = draws(metrics)
    covariance = np.cov(steps.T, aweights=weights)
    assert covariance / covariance.diagonal() == pytest.approx(np.eye(metrics), abs=0.25)
