"""Training a policy by reinforcement learning, with the surrogate as its reward.

REINFORCE samples settings for ever new cases, with each case's samples as their own baseline. A policy gradient
climbs only the nearest hill, so the policy also imitates what a search found for a few cases, and earns a bonus
for entropy. Both fade to nothing as the training goes on.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labagent.knob import Floats
from labagent.law.arena import Arena, Known, Scenes, Subject
from labagent.law.effort import Effort
from labagent.law.file import Answer, Matrix
from labagent.law.policy import Menu, Sensor
from labagent.law.search import best_worst_case, evolve
from labagent.surrogates.base import Indices
from labagent.surrogates.network import Network, Singles, Soap, Tape, schedule

HIDDEN = (64, 64)
RATE, DECAY = 0.02, 0.02
STEPS, IMITATION_STEPS = 800, 30
SEARCHED_CASES, SEARCH_TRIES = 320, 800
SAMPLES, TRIES_PER_STEP = 12, 3000
MIN_CASES_PER_STEP, MAX_CASES_PER_STEP = 12, 160
MAX_PARTS, MAX_SCENES, HARDEST = 12, 16, 3
IMITATION, ENTROPY_BONUS = 0.03, 0.02  # at first, against rewards on the flattened scale
WORST_SETBACK = 0.5
FIRST_SPREAD, LAST_SPREAD = 0.06, 0.015  # of the samples along a placed knob
POSITION_WEIGHT = 10  # a position spans 1, where scores span about 10


@dataclass(frozen=True)
class Course:
    """What the training of all of a law's policies has in common."""

    arena: Arena
    known: Known
    good: Indices
    """Legal choices for the searches to start from."""
    effort: Effort
    seed: int

    def answers(self, subjects: Sequence[Subject], start: Answer | None) -> dict[Subject, Answer]:
        """For one subject, or for several single parts. Their policy begins as that of `start`, if given."""
        rng = np.random.default_rng([self.seed, subjects[0].worst, *subjects[0].parts, len(subjects[0].parts)])
        fixed = [best_worst_case(self.arena, subject, self.effort.search, rng, self.good) for subject in subjects]
        policies: list[list[Singles]] = [[] for _ in subjects]
        if self.known.any():
            learner = Learner(self.arena, subjects, self.known, rng)
            if start:
                learner.begin_as([layer.array() for layer in start.policy])
            effort = self.effort.search if start else self.effort.parts
            learner.train(np.vstack([self.good, *fixed[: len(self.good)]]), effort, self.effort.unknown_weight)
            policies = list(map(learner.layers_for, range(len(subjects))))
        return {
            subject: Answer(policy=list(map(Matrix.of, layers)), fixed=choice.tolist())
            for subject, layers, choice in zip(subjects, policies, fixed, strict=True)
        }


class Learner:
    """It is told the `known` conditions, and learns to do without some of them too.

    Parts are much alike, so several may share a network, which has a further input for each.
    """

    def __init__(self, arena: Arena, subjects: Sequence[Subject], known: Known, rng: np.random.Generator) -> None:
        self.arena, self.subjects, self.known, self.rng = arena, subjects, known, rng
        self._sensors = [Sensor(name, condition) for name, condition in arena.conditions.items()]
        self._width = sum(sensor.width for sensor in self._sensors)
        self.policy = Network.random([self._width + len(subjects), *HIDDEN, arena.menu.width], rng, smooth=False)

    def begin_as(self, layers: list[Singles]) -> None:
        first, *rest = layers
        self.policy.layers = [np.insert(first, [self._width] * len(self.subjects), 0, axis=0), *rest]

    def layers_for(self, subject: int) -> list[Singles]:
        """The policy of that subject alone: its input becomes part of the bias."""
        first, *rest = self.policy.layers
        return [np.vstack([first[: self._width], first[-1] + first[self._width + subject]]), *rest]

    def train(self, known_good: Indices, effort: float, unknown_weight: float) -> None:
        inputs, wanted = self._lessons(known_good, effort)
        optimizers, steps = list(map(Soap, self.policy.layers)), max(round(STEPS * effort), 50)
        for step in range(-IMITATION_STEPS, steps):
            remaining = 1 - max(step, 0) / steps
            terms = [self._imitation_gradient(inputs, wanted, IMITATION * remaining**5)]
            if step >= 0:
                terms.append(self._policy_gradient(self.known, remaining))
                if self.known.sum() > 1:
                    terms.append([unknown_weight * each for each in self._policy_gradient(self._fewer(), remaining)])
            rate = RATE * schedule(step + IMITATION_STEPS, steps + IMITATION_STEPS)
            for optimizer, *gradients in zip(optimizers, *terms, strict=True):
                optimizer.descend(np.sum(gradients, axis=0), rate, DECAY)

    def _lessons(self, known_good: Indices, effort: float) -> tuple[Singles, Singles]:
        """The inputs of some cases, and the chances and positions that would give a search's choices."""
        menu, count = self.arena.menu, max(round(SEARCHED_CASES * min(effort, 1)), 32)
        lessons = [self._search(self.known, count, known_good)]
        if self.known.sum() > 1:
            known_good = np.vstack([known_good, lessons[0][1][:48]])
            lessons += [self._search(self._fewer(), 6, known_good) for _ in range(count // 8)]
        inputs, best = map(np.vstack, zip(*lessons, strict=True))
        wanted = np.zeros((len(best), menu.width), dtype=np.float32)
        for knob, scores in zip(menu.scored, menu.scores, strict=True):
            wanted[:, scores] = 0.97 * (best[:, knob, None] == np.arange(menu.sizes[knob])) + 0.03 / menu.sizes[knob]
        wanted[:, menu.positions] = (best[:, menu.placed] + 0.5) / menu.sizes[menu.placed] - 0.5
        return inputs, wanted

    def _search(self, known: Known, count: int, known_good: Indices) -> tuple[Singles, Indices]:
        inputs, scenes = self._draw(count, known)
        scenes = self.arena.hardest(scenes, np.tile(known_good[-6:], (count, 1, 1)), 2 * HARDEST)
        tries = round(SEARCH_TRIES / scenes.per_case**0.5)
        return inputs, evolve(self.arena, scenes, tries, self.rng, known_good)

    def _imitation_gradient(self, inputs: Singles, wanted: Singles, weight: float) -> list[Singles]:
        tape: Tape = []
        error = _chances(self.arena.menu, self.policy(inputs, tape))
        error -= wanted
        error[:, self.arena.menu.positions] *= POSITION_WEIGHT
        error *= weight / len(inputs)
        return self.policy.backward(tape, error)[0]

    def _policy_gradient(self, known: Known, remaining: float) -> list[Singles]:
        arena, menu = self.arena.sketch(self.rng), self.arena.menu
        inputs, scenes = self._draw(MAX_CASES_PER_STEP, known)
        groups, each = scenes.parts.shape[1:]
        count = max(TRIES_PER_STEP // (groups * (SAMPLES * min(each, HARDEST) + 2 * each)), MIN_CASES_PER_STEP)
        tape: Tape = []
        outputs = self.policy(inputs[:count], tape)
        chances = _chances(menu, outputs)
        choices, noise = self._sample(chances, LAST_SPREAD + (FIRST_SPREAD - LAST_SPREAD) * remaining)
        advantages = self._advantages(arena.earnings(arena.hardest(scenes[:count], choices[:, :2], HARDEST), choices))
        ascent = np.empty_like(outputs)
        for knob, scores in zip(menu.scored, menu.scores, strict=True):
            drawn = choices[..., knob, None] == np.arange(menu.sizes[knob])
            surprise = -chances[:, scores] * np.log(chances[:, scores] + 1e-20)
            entropy_slope = surprise - chances[:, scores] * surprise.sum(axis=1, keepdims=True)
            ascent[:, scores] = (advantages @ drawn)[:, 0] + ENTROPY_BONUS * remaining**2 * entropy_slope
        overshoot = outputs[:, menu.positions] - outputs[:, menu.positions].clip(-0.5, 0.5)
        ascent[:, menu.positions] = POSITION_WEIGHT * (advantages @ noise)[:, 0] - overshoot
        return self.policy.backward(tape, ascent * np.float32(-1 / len(outputs)))[0]

    def _advantages(self, earnings: Floats) -> Floats:
        """Neither a broken rule nor a disastrous sample may drown out the fine differences near the top."""
        rewards = np.maximum(self.arena.flattening(earnings), -1e3)
        rewards = np.maximum(rewards, rewards.max(axis=1, keepdims=True) - WORST_SETBACK)
        return np.asarray((rewards - rewards.mean(axis=1, keepdims=True))[:, None] / SAMPLES)

    def _sample(self, chances: Singles, spread: float) -> tuple[Indices, Floats]:
        menu = self.arena.menu
        choices = np.empty((len(chances), SAMPLES, len(menu.sizes)), dtype=np.intp)
        for knob, scores in zip(menu.scored, menu.scores, strict=True):
            thresholds = np.cumsum(chances[:, scores], axis=1)[:, None, :-1]
            choices[..., knob] = (thresholds < self.rng.random((len(chances), SAMPLES, 1))).sum(axis=2)
        noise = self.rng.standard_normal((len(chances), SAMPLES, len(menu.placed)))
        choices[..., menu.placed] = menu.place(chances[:, None, menu.positions] + spread * noise)
        return choices, noise

    def _draw(self, count: int, known: Known) -> tuple[Singles, Scenes]:
        """Random cases, each for one of the subjects: what the policy is told of them, and what may lie behind."""
        cases, whose = self.arena.cases(self.rng, count), self.rng.integers(len(self.subjects), size=count)
        scenes = self.arena.scenes(self._some_parts(self.subjects[0]), cases, known, self.rng, MAX_SCENES)
        if len(self.subjects) > 1:
            parts = np.array([subject.parts for subject in self.subjects])[whose, None]
            scenes = Scenes(scenes.conditions, np.broadcast_to(parts, scenes.parts.shape))
        readings = [sensor.read_units(*each) for sensor, *each in zip(self._sensors, cases.T, known, strict=True)]
        return np.hstack([*readings, whose[:, None] == np.arange(len(self.subjects))]), scenes

    def _some_parts(self, subject: Subject) -> Subject:
        """A mean may be taken over a sample of the parts; the worst may not."""
        if subject.worst or len(subject.parts) <= MAX_PARTS:
            return subject
        return Subject(subject.name, tuple(self.rng.choice(subject.parts, MAX_PARTS, replace=False)))

    def _fewer(self) -> Known:
        """Some of the known conditions, but neither none nor all."""
        known = self.known.copy()
        known[self.rng.choice(np.flatnonzero(known), self.rng.integers(1, known.sum()), replace=False)] = False
        return known


def _chances(menu: Menu, outputs: Singles) -> Singles:
    """The outputs, with each knob's scores turned into the chances of its levels."""
    chances = outputs.copy()
    for scores in menu.scores:
        odds = np.exp(outputs[:, scores] - outputs[:, scores].max(axis=1, keepdims=True))
        chances[:, scores] = odds / odds.sum(axis=1, keepdims=True)
    return chances
