"""Searching a model's hyperparameters for the least error at the peak."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from labagent.space import Setting, Space
from labagent.study import Study
from labagent.surrogates.base import Flattening
from labagent.surrogates.kinds import kind_of
from labagent.surrogates.per_part import PerPart
from labagent.surrogates.rows import MIN_ROWS, Rows
from labagent.surrogates.shared_fit import peak_error

Method = Literal["random", "halving", "auto"]
HALVING_FACTOR, HALVING_ROUNDS = 3, 3


def tune(model: str, rows: Rows, method: Method, trials: int, epochs: int, seed: int) -> Setting:
    """At about the cost of `trials` fits. The defaults compete too, so the search cannot lose to them."""
    rng = np.random.default_rng(seed)
    tuner = _Tuner(model, *rows.split(rng, len(rows)), epochs, seed, rng)
    searches: dict[Method, Callable[[int], list[Setting]]] = {
        "random": tuner.random,
        "halving": tuner.halving,
        "auto": tuner.auto,
    }
    return min([dict(kind_of(model).defaults), *searches[method](trials)], key=tuner.error)


@dataclass
class _Tuner:
    """Each search gives its finalists."""

    model: str
    train: Rows
    test: Rows
    epochs: int
    seed: int
    rng: np.random.Generator

    def error(self, hyperparameters: Setting, share: float = 1.0) -> float:
        rows = self.train.take(np.arange(len(self.train))[: max(round(share * len(self.train)), MIN_ROWS)])
        surrogate = PerPart.fit(self.model, rows, self.seed, hyperparameters, self.epochs)
        return peak_error(surrogate, self.test, Flattening.of(self.train.merit))

    def random(self, trials: int) -> list[Setting]:
        space = Space(kind_of(self.model).search)
        return list(map(space.decode, space.sample(self.rng, trials)))

    def halving(self, trials: int) -> list[Setting]:
        """Many candidates on a few rows; then the best third on three times the rows, and so on."""
        candidates = self.random(trials * HALVING_FACTOR ** (HALVING_ROUNDS - 1) // HALVING_ROUNDS)
        for power in range(HALVING_ROUNDS - 1, 0, -1):
            errors = [self.error(candidate, HALVING_FACTOR**-power) for candidate in candidates]
            candidates = [candidates[at] for at in np.argsort(errors)[: max(len(errors) // HALVING_FACTOR, 1)]]
        return candidates

    def auto(self, trials: int) -> list[Setting]:
        knobs = {name: knob.model_dump(exclude_defaults=True) for name, knob in kind_of(self.model).search.items()}
        tried: list[tuple[float, Setting]] = []
        with Study({"seed": self.seed, "knobs": knobs, "goal": {"minimize": "error"}}) as study:
            while len(tried) < trials and (run := study.ask()):
                tried.append((self.error(run.knobs), run.knobs))
                study.tell(run, {"error": tried[-1][0]})
        return [min(tried, key=lambda trial: trial[0])[1]]
