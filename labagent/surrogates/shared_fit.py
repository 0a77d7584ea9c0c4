"""Fitting the shared network so that it is right where settings are chosen: at the peak."""

from dataclasses import dataclass

import numpy as np

from labagent.knob import Floats
from labagent.surrogates.base import Flattening, Progress, Surrogate, peak_weights, quiet
from labagent.surrogates.network import Network, Soap, Tape, schedule
from labagent.surrogates.rows import Rows
from labagent.surrogates.shared import FREE_TRAITS, Inputs, SharedNetwork

RATE = 0.03
STRONG_DECAY, WEAK_DECAY = 0.15, 0.02
TRAIT_PRIOR = 0.1
FREE_TRAIT_COST = 3  # a shift is the likelier explanation, and the one that carries over to a new part
OUTLIER = 4  # mean absolute errors, beyond which a reading pulls no harder
MANY_ROWS = 30_000
TRIAL_ROWS, TRIAL_STEPS = 100_000, 800
MIN_STEPS, MAX_STEPS = 1_000, 12_000


@dataclass(frozen=True)
class Recipe:
    quirks: bool
    """Whether single levels of a knob may stand out from their neighbours."""
    decay: float
    steps: int
    members: int = 1


def fit_shared(rows: Rows, seed: int = 0, effort: float = 1.0, progress: Progress = quiet) -> SharedNetwork:
    """Short trials on held-out rows choose how much detail the data supports. Then all rows are fitted."""
    rng = np.random.default_rng(seed)
    steps = max(round(effort * np.clip(len(rows) / 15, MIN_STEPS, MAX_STEPS)), 100)
    train, test = rows.split(rng, TRIAL_ROWS)

    def trial_error(quirks: bool, decay: float) -> float:
        trial = _fit(train, Recipe(quirks, decay, min(steps, TRIAL_STEPS)), rng, quiet)
        return peak_error(trial, test, trial.flattening)

    progress("Sizing the surrogate", 0)
    error, quirks = min((trial_error(quirks, STRONG_DECAY), quirks) for quirks in (False, True))
    error, decay = min((error, STRONG_DECAY), (trial_error(quirks, WEAK_DECAY), WEAK_DECAY))
    members = max(round(effort * (2 if len(rows) > MANY_ROWS else 4)), 1)
    network = _fit(rows, Recipe(quirks, decay, steps, members), rng, progress)
    # With many rows the final fit is far better than the trials, and cannot have learned the noise by heart.
    network.error = peak_error(network, test, network.flattening) if len(rows) > MANY_ROWS else error
    return network


def peak_error(surrogate: Surrogate, rows: Rows, flattening: Flattening) -> float:
    """The root mean square error on the flattened scale, weighted to the best rows."""
    errors = flattening(surrogate.predict(rows.points, rows.parts)) - flattening(rows.merit)
    return float(np.sqrt(np.mean(peak_weights(rows.merit) * errors**2)))


def _fit(rows: Rows, recipe: Recipe, rng: np.random.Generator, progress: Progress) -> SharedNetwork:
    flattening, inputs = Flattening.of(rows.merit), Inputs(rows.axes, recipe.quirks)
    target = flattening(rows.merit).astype(np.float32)
    many = len(rows) > MANY_ROWS
    members = [_member(inputs, [64] * 4 if many else [48] * 3, target.mean(), rng) for _ in range(recipe.members)]
    traits = np.zeros((rows.part_count, inputs.traits), dtype=np.float32)
    optimizers, trait_optimizer = [list(map(Soap, member.layers)) for member in members], Soap(traits)
    prior = np.repeat([1, FREE_TRAIT_COST], [len(inputs.ordered), FREE_TRAITS]) * TRAIT_PRIOR / len(traits)
    chances, batch = _chances(rows), 512 if many else 256
    for step in range(recipe.steps):
        progress("Fitting the surrogate", 0.2 + 0.8 * step / recipe.steps)
        rate, pull = RATE * schedule(step, recipe.steps), np.zeros_like(traits)
        for member, own in zip(members, optimizers, strict=True):
            drawn = np.searchsorted(chances, rng.random(batch) * chances[-1])
            tape: Tape = []
            errors = member(inputs(rows.points[drawn], traits[rows.parts[drawn]]), tape) - target[drawn, None]
            limit = OUTLIER * np.abs(errors).mean()
            errors = np.clip(errors, -limit, limit)
            gradients, at_inputs = member.backward(tape, errors / batch)
            for optimizer, gradient in zip(own, gradients, strict=True):
                optimizer.descend(gradient, rate, recipe.decay)
            pull += (np.arange(len(traits))[:, None] == rows.parts[drawn]) @ at_inputs[:, : inputs.traits]
            pull += prior * traits * np.mean(errors**2)
        trait_optimizer.descend(pull, rate)
        traits -= traits.mean(axis=0)
    return SharedNetwork(inputs, members, traits, flattening)


def _member(inputs: Inputs, widths: list[int], mean: float, rng: np.random.Generator) -> Network:
    """It starts smooth: no level stands out until the data says so."""
    member = Network.random([inputs.width, *widths, 1], rng, smooth=True)
    member.layers[0][: inputs.traits] *= (inputs.width / inputs.traits) ** 0.5
    member.layers[0][inputs.traits : -1] = 0
    member.layers[-1][-1] = mean
    return member


def _chances(rows: Rows) -> Floats:
    """Cumulative chances of drawing each row. Each part's peak is favoured, as far as rows can be spared."""
    weights = np.empty(len(rows))
    for part in np.unique(rows.parts):
        weights[rows.parts == part] = peak_weights(rows.merit[rows.parts == part])
    return np.cumsum(weights ** np.interp(np.log10(len(rows)), [3.3, 4.7], [0, 1]))
