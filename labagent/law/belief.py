"""What a few readings say about a new part, as a crowd of virtual parts that could all have given them.

Each has traits for the shared network, drawn from how the trained parts differ, and a smooth random residual for
what no traits explain. Every one is fitted to its own noisy copy of the readings while held to its own draw, which
samples the posterior (randomised maximum likelihood). Several scenarios, from a part like the others to one that
the network hardly describes, are weighed by their evidence.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import softmax

from labagent.knob import Floats
from labagent.surrogates.network import Singles
from labagent.surrogates.shared import SharedNetwork

WAVES = 256
PER_SCENARIO, KEPT, FEWEST_EFFECTIVE = 40, 64, 16
FITTING_STEPS = 10
USUAL_SHIFT = 0.25  # standard deviations of an input, until the trained parts say otherwise
UNSTATED_CONDITION = 0.5
LEAST_NOISE = 0.005


@dataclass(frozen=True)
class Scenario:
    chance: float
    spread: float
    """Of the traits, against that of the trained parts."""
    residual: float
    """On the flattened scale."""
    noise: float
    """Against the network's error."""


SCENARIOS = (
    Scenario(0.55, 1, 0.03, 1),
    Scenario(0.3, 1.7, 0.1, 1),
    Scenario(0.05, 1, 0.05, 5),
    Scenario(0.1, 2, 0.5, 3),
)


@dataclass(frozen=True)
class Places:
    """Runs as the network sees them, and as the residual does."""

    points: Floats
    features: Floats


@dataclass(frozen=True)
class Prior:
    network: SharedNetwork
    mean: Floats
    root: Floats
    """Traits are `mean + root @ z`, with z standard normal."""
    frequencies: Floats
    phases: Floats

    @classmethod
    def of(cls, network: SharedNetwork, sound: list[int], unstated: list[int], features: int) -> Self:
        """`sound` are trained parts, and `unstated` the axes of conditions that the campaign does not state."""
        traits, shifts = network.traits[sound].astype(float), len(network.inputs.ordered)
        seen = (traits - traits.mean(axis=0)).T @ (traits - traits.mean(axis=0))
        usual = np.where(np.arange(traits.shape[1]) < shifts, USUAL_SHIFT**2, 1e-6)
        # A few parts show the size of each trait far better than how the traits go together.
        covariance = (0.75 * seen + np.diag(0.5 * np.diag(seen) + usual / len(sound))) / max(len(sound) - 1, 1)
        covariance[:shifts, :shifts] += UNSTATED_CONDITION**2 * np.diag(np.isin(network.inputs.ordered, unstated))
        rng = np.random.default_rng(0)
        scales = np.exp(rng.uniform(np.log(1), np.log(10), WAVES)) * 2 / np.sqrt(features)
        scales[: WAVES // 4] = 0  # a level that is simply higher or lower
        frequencies = rng.standard_normal((features, WAVES)) * scales
        return cls(
            network, traits.mean(axis=0), np.linalg.cholesky(covariance), frequencies, rng.uniform(0, 2 * np.pi, WAVES)
        )

    def waves(self, features: Floats) -> Floats:
        """Random Fourier features: with standard normal weights they give a Gaussian process of variance 1."""
        return np.asarray(np.sqrt(2 / WAVES) * np.cos(features @ self.frequencies + self.phases))

    def pairs(self, z: Floats, points: Floats) -> tuple[Floats, Singles]:
        """Every virtual part at every point, as the network's arguments."""
        traits = (self.mean + z @ self.root.T).astype(np.float32)
        return np.tile(points, (len(z), 1)), np.repeat(traits, len(points), axis=0)


@dataclass(frozen=True)
class Belief:
    prior: Prior
    z: Floats
    residuals: Floats
    """Each virtual part's weights for the waves."""
    weights: Floats

    @classmethod
    def given(cls, prior: Prior, places: Places, merit: Floats) -> Self:
        """It depends on its arguments alone."""
        rng, readings = np.random.default_rng(1), prior.network.flattening(merit)
        crowds = [_fit(prior, scenario, places, readings, rng) for scenario in SCENARIOS]
        z, residuals, evidence = map(np.concatenate, zip(*crowds, strict=True))
        # The evidence is approximate, so it is tempered until a crowd remains.
        while 1 / np.square(weights := softmax(evidence)).sum() < FEWEST_EFFECTIVE:
            evidence = 0.8 * evidence
        kept = np.argsort(-weights)[:KEPT]
        return cls(prior, z[kept], residuals[kept], weights[kept] / weights[kept].sum())

    def merits(self, places: Places) -> Floats:
        """By virtual part and point."""
        network = self.prior.network
        flat = network.flat(*self.prior.pairs(self.z, places.points)).reshape(len(self.z), -1)
        return network.flattening.undo(flat + self.residuals @ self.prior.waves(places.features).T)


def _fit(
    prior: Prior, scenario: Scenario, places: Places, readings: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """The traits, the residuals and the log evidence of one scenario's virtual parts."""
    noise, waves = (
        scenario.noise * max(prior.network.error, LEAST_NOISE),
        scenario.residual * prior.waves(places.features),
    )
    drawn, drawn_residuals = (
        rng.standard_normal((PER_SCENARIO, len(prior.mean))),
        rng.standard_normal((PER_SCENARIO, WAVES)),
    )
    shaken = readings - drawn_residuals @ waves.T - noise * rng.standard_normal((PER_SCENARIO, len(readings)))
    root = np.linalg.cholesky(waves @ waves.T + noise**2 * np.eye(len(readings)))
    whiten, unit = solve_triangular(root, np.eye(len(readings)), lower=True), np.eye(len(prior.mean))

    def linearised(z: Floats) -> tuple[Floats, Floats, Floats]:
        flat, slopes = prior.network.flat_with_slopes(*prior.pairs(scenario.spread * z, places.points))
        misses = (shaken - flat.reshape(shaken.shape)) @ whiten.T
        jacobian = whiten @ slopes.reshape(*shaken.shape, len(unit)) @ prior.root * scenario.spread
        return misses, jacobian, np.square(misses).sum(axis=1) + np.square(z - drawn).sum(axis=1)

    z, damping = drawn.copy(), np.ones(PER_SCENARIO)
    misses, jacobian, cost = linearised(z)
    for _ in range(FITTING_STEPS):  # Levenberg-Marquardt
        curvature = jacobian.mT @ jacobian + (1 + damping)[:, None, None] * unit
        trial = z + np.linalg.solve(curvature, jacobian.mT @ misses[..., None] - (z - drawn)[..., None])[..., 0]
        outcome = linearised(trial)
        better = outcome[2] < cost
        for kept, new in zip((z, misses, jacobian, cost), (trial, *outcome), strict=True):
            kept[better] = new[better]
        damping *= np.where(better, 0.3, 10)
    # Laplace's evidence for the readings themselves, around each virtual part.
    curvature = jacobian.mT @ jacobian + unit
    surprise = misses + (readings - shaken) @ whiten.T + (jacobian @ z[..., None])[..., 0]
    explained = jacobian.mT @ surprise[..., None]
    misfit = np.square(surprise).sum(axis=1) - (explained * np.linalg.solve(curvature, explained)).sum(axis=(1, 2))
    evidence = np.log(scenario.chance) - np.log(np.diag(root)).sum() - (misfit + np.linalg.slogdet(curvature)[1]) / 2
    return scenario.spread * z, scenario.residual * (drawn_residuals + misses @ whiten @ waves), evidence
