"""Finding the best choice for given cases by searching the surrogate: what a law is taught and judged by."""

import numpy as np

from labagent.knob import Floats
from labagent.law.arena import Arena, Scenes, Subject
from labagent.surrogates.base import Indices

ELITES = 6
ROUNDS = 16
FIXED_SCENES, FIXED_ROUNDS, FIXED_TRIES = 625, 4, 400_000
BORROWED = 0.15  # of the offspring descend from another case's elite


def evolve(arena: Arena, scenes: Scenes, budget: int, rng: np.random.Generator, known_good: Indices) -> Indices:
    """The best choice found for each case, in about `budget` tries of each, starting from `known_good` too.

    One of `known_good` must be legal. A space that the budget covers is tried whole.
    """
    sizes = arena.menu.sizes
    if arena.menu.size <= budget:
        first, rounds = np.argwhere(np.ones(sizes[sizes > 1], dtype=bool)), 0
        first = np.insert(first, np.cumsum(sizes > 1)[sizes == 1], 0, axis=1)
    else:
        first, rounds = arena.random_choices(rng, budget // 4), ROUNDS
    first = np.vstack([known_good, first])
    pool = np.broadcast_to(first, (len(scenes), *first.shape))
    elites, earned = _best(pool, arena.earnings(scenes, pool))
    for _ in range(rounds):
        offspring = _offspring(elites, sizes, max(budget * 3 // (4 * ROUNDS), 8), rng)
        elites, earned = _best(np.hstack([elites, offspring]), np.hstack([earned, arena.earnings(scenes, offspring)]))
    return elites[:, 0]


def best_worst_case(arena: Arena, subject: Subject, effort: float, rng: np.random.Generator, good: Indices) -> Indices:
    """The best choice when no condition is known. Each round searches against the earlier winners' worst scenes."""
    scenes = all_unknown(arena, subject, rng, FIXED_SCENES)
    for round_number in range(FIXED_ROUNDS if scenes.parts.shape[2] > 1 else 1):
        hardest = arena.hardest(scenes, good[None, -FIXED_ROUNDS:], 4 + 4 * round_number)
        tries = max(
            round(FIXED_TRIES * effort / max(hardest.per_case, 1) ** 0.5 / (10 if arena.conditions else 1)), 2000
        )
        good = np.vstack([good, evolve(arena, hardest, tries, rng, good)])
    return np.asarray(good[arena.earnings(scenes, good[None]).argmax()])


def all_unknown(arena: Arena, subject: Subject, rng: np.random.Generator, most: int) -> Scenes:
    count = len(arena.conditions)
    return arena.scenes(subject, np.zeros((1, count)), np.zeros(count, dtype=bool), rng, most)


def monte_carlo(arena: Arena, scenes: Scenes, samples: int, rng: np.random.Generator) -> Indices:
    """The best of `samples` random choices, drawn anew for each case."""
    winners = []
    for case in range(len(scenes)):
        own, choices = scenes[case : case + 1], arena.random_choices(rng, samples)[None]
        if own.parts.shape[2] > 1:
            # One scene bounds the worst of all from above, which rules out most choices cheaply and exactly.
            bounds = arena.earnings(arena.hardest(own, choices[:, :1], 1), choices)[0]
            bar = arena.earnings(own, choices[:, np.argsort(-bounds)[:100]]).max()
            choices = choices[:, bounds >= min(bar, bounds.max())]
        winners.append(choices[0, arena.earnings(own, choices).argmax()])
    return np.array(winners)


def _best(choices: Indices, earned: Floats) -> tuple[Indices, Floats]:
    """Each case's elites, best first. Copies, known by their equal earnings, go last."""
    order = np.argsort(-earned, axis=1, kind="stable")
    ranked = np.take_along_axis(earned, order, axis=1)
    is_copy = np.pad(ranked[:, 1:] == ranked[:, :-1], ((0, 0), (1, 0)))
    kept = np.take_along_axis(order, np.argsort(is_copy, axis=1, kind="stable")[:, :ELITES], axis=1)
    return np.take_along_axis(choices, kept[..., None], axis=1), np.take_along_axis(earned, kept, axis=1)


def _offspring(elites: Indices, sizes: Indices, count: int, rng: np.random.Generator) -> Indices:
    """Elites with about two knobs moved, by steps of every scale from one level to the whole range."""
    shape = (len(elites), count)
    borrowed = rng.random(shape) < BORROWED
    cases = np.where(borrowed, rng.integers(len(elites), size=shape), np.arange(len(elites))[:, None])
    parents = elites[cases, (rng.random(shape) ** 2 * elites.shape[1]).astype(int)]
    steps = (sizes ** (rng.random(parents.shape) ** 1.5)).astype(int) * rng.choice([-1, 1], parents.shape)
    moved = rng.random(parents.shape) < min(2 / len(sizes), 0.6)
    return np.asarray((parents + steps * moved) % sizes)
