"""The settings that might be a new part's best, and what measuring each would bring."""

from collections.abc import Sequence

import numpy as np

from labagent.knob import Floats
from labagent.law.belief import Belief
from labagent.law.placement import Placement
from labagent.optimizers.base import Proposal, Request
from labagent.problem import Problem
from labagent.run import Run
from labagent.space import Setting

ROUNDS, OFFSPRING = 7, 128
MOST_CASES, MOST_FAILURES = 32, 40
CAUTION = 0.5  # standard deviations that a recommendation is marked down by
FAILURE_REACH = 0.15


class Prospects:
    """Candidates are bred from each virtual part's favourite, starting from the law's answers and the runs so far."""

    def __init__(
        self,
        problem: Problem,
        placement: Placement,
        belief: Belief,
        runs: Sequence[Run],
        failed: Sequence[Run],
        answers: Floats,
        rng: np.random.Generator,
    ) -> None:
        self._problem, self._space, self._placement, self._belief = problem, problem.space, placement, belief
        self._cases = np.sort(rng.permutation(len(problem.cases))[:MOST_CASES])
        self._failed = self._space.encode([run.knobs for run in failed])
        self._points, self._seen = np.empty((0, len(self._space))), set(map(self._key, self._failed))
        self._merits = np.empty((len(self._cases), len(belief.weights), 0))
        """By case, virtual part and candidate."""
        self._add(self._space.encode([run.knobs for run in runs]))
        self._measured = len(self._points)
        self._add(np.vstack([answers, self._space.sample(rng, OFFSPRING // 2)]))
        for _ in range(ROUNDS if len(self._points) else 0):
            self._add(self._offspring(rng))

    def best(self, count: int) -> list[tuple[Setting, float]]:
        """Settings with their expected merit. Where settings can fail, only those that were seen to work."""
        outcomes = self._outcomes()[:, : self._measured if len(self._failed) else None]
        order = np.argsort(-self._cautious(outcomes))[:count]
        return [(self._space.decode(self._points[at]), float(self._belief.weights @ outcomes[:, at])) for at in order]

    def next_run(self, request: Request) -> Proposal | None:
        """The setting with the greatest expected improvement, in the case that says most about it."""
        outcomes = self._outcomes()
        gains = self._gains(outcomes) * self._chance_to_work()
        pending = {(self._space.key(run.knobs), run.case) for run in request.pending}
        for at in np.argsort(-gains)[: len(pending) + 1]:
            setting = self._space.decode(self._points[at])
            for case in self._cases[np.argsort(-self._insights(at, outcomes, request))].tolist():
                if (self._space.key(setting), case) not in pending:
                    return Proposal(setting, case)
        return None

    def _gains(self, outcomes: Floats) -> Floats:
        means = self._belief.weights @ outcomes
        bar = means[: self._measured].max() if self._measured else means.max(initial=-np.inf)
        return np.asarray(self._belief.weights @ np.maximum(outcomes - bar, 0))

    def _insights(self, at: int, outcomes: Floats, request: Request) -> Floats:
        """For each case: how much of the outcome's variance a reading would explain, for its cost."""
        weights, network = self._belief.weights, self._belief.prior.network
        deviations = self._merits[:, :, at] - (self._merits[:, :, at] @ weights)[:, None]
        noise = network.error * network.flattening.width
        explained = (deviations @ (weights * outcomes[:, at])) ** 2 / (deviations**2 @ weights + noise**2 + 1e-300)
        costs = [self._problem.change_cost(request.conditions, self._problem.cases[c].conditions) for c in self._cases]
        return np.asarray(explained / (1 + np.array(costs)))

    def _chance_to_work(self) -> Floats:
        distances = np.square(self._points[:, None] - self._failed[-MOST_FAILURES:]).mean(axis=2)
        return np.asarray(np.prod(1 - 0.8 * np.exp(-distances / FAILURE_REACH**2), axis=1))

    def _outcomes(self) -> Floats:
        """By virtual part and candidate, with the cases combined as the goal says."""
        weights = [self._problem.cases[case].weight for case in self._cases]
        return np.asarray(-self._problem.goal.combine(-self._merits, weights))

    def _cautious(self, outcomes: Floats) -> Floats:
        means = self._belief.weights @ outcomes
        return np.asarray(means - CAUTION * np.sqrt(self._belief.weights @ (outcomes - means) ** 2))

    def _offspring(self, rng: np.random.Generator) -> Floats:
        outcomes = self._outcomes()
        leaders = [np.argsort(-scores)[:4] for scores in (self._cautious(outcomes), self._gains(outcomes))]
        favourites = rng.choice(outcomes.argmax(axis=1), OFFSPRING // 2, p=self._belief.weights)
        parents = self._points[np.append(favourites, rng.choice(np.concatenate(leaders), OFFSPRING // 2))]
        cells = np.array([1 / (knob.size or np.inf) for knob in self._space.knobs.values()])
        steps = rng.standard_normal(parents.shape) * np.exp(rng.uniform(np.log(0.01), np.log(0.3), parents.shape))
        moved = rng.random(parents.shape) < min(2 / len(self._space), 0.6)
        return self._space.snap(parents + moved * (steps + np.sign(steps) * cells * 0.6))

    def _add(self, points: Floats) -> None:
        fresh = {self._key(point): point for point in points[self._space.legal(points)]}
        points = np.array([point for key, point in fresh.items() if key not in self._seen])
        if len(points):
            self._seen |= fresh.keys()
            places = self._placement.places(np.tile(points, (len(self._cases), 1)), np.repeat(self._cases, len(points)))
            merits = self._belief.merits(places).reshape(-1, len(self._cases), len(points)).swapaxes(0, 1)
            self._points, self._merits = np.vstack([self._points, points]), np.dstack([self._merits, merits])

    @staticmethod
    def _key(point: Floats) -> bytes:
        return point.round(10).tobytes()
