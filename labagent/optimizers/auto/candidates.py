"""Legal settings worth scoring: near good ones, between good ones, and anywhere."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from labagent.knob import Floats
from labagent.space import Space

CLIMBS = (1.0, 0.2)  # the reach of each
PROBES = (-0.5, -0.12, 0.12, 0.5)
PARENTS = 6
GLOBAL_SHARE = 0.15
OPENING_REACH = 0.3
MOST_LISTED = 1_000_000  # a larger space is never gone through setting by setting
THOROUGH_SAMPLE = 4096  # as when the rules were accepted, so that it finds a setting however tight they are
SMALLEST_STEP, LARGEST_STEP = 0.005, 0.5

Score = Callable[[Floats], Floats]


class Candidates:
    """`tips` are points to breed from besides the leaders."""

    def __init__(self, space: Space, tips: Floats) -> None:
        self._space, self._tips = space, tips
        knobs = space.knobs.values()
        self._unordered = np.array([knob.kind == "unordered" for knob in knobs])
        self._cells = np.array([1 / knob.size if knob.size else 0.0 for knob in knobs])

    def opening(self, centre: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Points around the centre, with most knobs moved."""
        shape = count, len(centre)
        reach = np.maximum(OPENING_REACH, 0.75 * self._cells)
        low, high = np.maximum(centre - reach, 0), np.minimum(centre + reach, 1)
        switched = np.where(rng.random(shape) < 2 * OPENING_REACH, rng.random(shape), centre)
        return self._legal(np.where(self._unordered, switched, rng.uniform(low, high, shape)), rng)

    def search(self, score: Score, leaders: Floats, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Breed about `count` points a round, from the leaders and then from the best so far; climb. Best first."""
        if (self._space.size or np.inf) <= 4 * count:
            points = self._space.grid(0, 4 * count)
            return _best_first(points, score(points))
        leaders = np.vstack([leaders, self._tips])
        anywhere = rng.random((int(2 * count * GLOBAL_SHARE), len(self._space)))
        points = self._legal(np.vstack([self._breed(leaders, 2 * count - len(anywhere), rng), anywhere]), rng)
        points, scores = _best_first(points, score(points))
        for reach in (None, *CLIMBS) if len(points) else ():
            if reach is None:
                children = self._legal(self._breed(points[:PARENTS], count, rng), rng)
            else:
                children = self._climb(score, points[0], scores[0], reach, count, rng)
            points, scores = _best_first(
                np.vstack([points[:PARENTS], children]), np.append(scores[:PARENTS], score(children))
            )
        return points, scores

    def _climb(
        self, score: Score, start: Floats, level: float, reach: float, count: int, rng: np.random.Generator
    ) -> Floats:
        """Try moving each knob alone; then make the best 1, 2, 3... of those moves together, in full and in part."""
        knobs = np.tile(rng.permutation(len(start))[: max(count // 2, 4)], len(PROBES))
        steps = reach * np.repeat(PROBES, len(knobs) // len(PROBES)) * rng.uniform(0.7, 1.3, len(knobs))
        probes, rows = np.tile(start, (len(knobs), 1)), np.arange(len(knobs))
        moved = start[knobs] + steps + np.sign(steps) * 0.5 * self._cells[knobs]
        probes[rows, knobs] = np.where(self._unordered[knobs], rng.random(len(knobs)), moved)
        probes = self._space.snap(probes)
        scores = np.full(len(probes), -np.inf)
        is_legal = self._space.legal(probes)
        scores[is_legal] = score(probes[is_legal])
        order = np.argsort(-scores, kind="stable")[: np.sum(scores > level)]
        order = order[np.sort(np.unique(knobs[order], return_index=True)[1])]  # each knob's best move
        moves = np.cumsum(probes[order] - start, axis=0)[-1 :: -max(len(order) // 12, 1)]
        children = self._space.snap(start + np.vstack([moves, moves / 2, moves / 4, *(probes[order[:1]] - start)]))
        return children[self._space.legal(children)]

    def remaining(self, is_new: Callable[[Floats], NDArray[np.bool_]], count: int, rng: np.random.Generator) -> Floats:
        """Up to `count` points from anywhere that have not been run; none if the space is used up."""
        size = self._space.size or np.inf
        points = self._space.sample(rng, 4 * count)
        points = points[is_new(points)]
        if not len(points) and self._space.rules:
            points = self._space.sample(np.random.default_rng(0), THOROUGH_SAMPLE)
            points = points[is_new(points)]
        for start in range(0, int(size) if size <= MOST_LISTED else 0, 10_000):
            if len(points):
                break
            points = self._space.grid(start, start + 10_000)
            points = points[is_new(points)]
        return points[:count]

    def _breed(self, parents: Floats, count: int, rng: np.random.Generator) -> Floats:
        """Children differ from a parent in a few knobs, mostly. The earlier parents have more of them."""
        shape = count, parents.shape[1]
        mothers, fathers = parents[(len(parents) * rng.random((2, count)) ** 2).astype(int)]
        is_crossed = rng.random((count, 1)) < 0.25
        children = np.where(is_crossed & (rng.random(shape) < 0.5), fathers, mothers)
        moved = rng.random(shape) < shape[1] ** rng.uniform(-1.3, 0, (count, 1)) * ~is_crossed
        moved[np.arange(count), rng.integers(shape[1], size=count)] |= ~is_crossed[:, 0] | (rng.random(count) < 0.5)
        sizes = SMALLEST_STEP * (LARGEST_STEP / SMALLEST_STEP) ** rng.random((count, 1))
        steps = sizes * rng.standard_normal(shape)
        steps += np.sign(steps) * 0.5 * self._cells
        redrawn = self._unordered | (rng.random(shape) < 1 / (2 + moved.sum(axis=1, keepdims=True)))
        return np.where(moved, np.where(redrawn, rng.random(shape), children + steps), children)

    def _legal(self, points: Floats, rng: np.random.Generator) -> Floats:
        points = self._space.snap(points)
        is_legal = self._space.legal(points)
        if is_legal.mean() < 0.25:
            return self._space.snap(self._space.repair(points, rng))
        return points[is_legal]


def _best_first(points: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Points that score the same count as one."""
    _, order = np.unique(-scores, return_index=True)
    return points[order], scores[order]
