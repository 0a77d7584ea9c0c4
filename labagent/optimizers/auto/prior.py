"""The model's hyperparameters, and what is believed of them before any run.

Each is its prior mean plus a sum of standard normal causes: one of its own, one that its family shares, and
for a knob's weights one that all views of that knob share. So a few runs move whole families ("this device is
rugged", "this knob matters") and many runs move single weights. Fitting works on the causes.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from copy import copy
from typing import NamedTuple

import numpy as np
from scipy import sparse

from labagent.knob import Floats
from labagent.optimizers.auto.features import Encoder, View


class Belief(NamedTuple):
    """A log-normal prior: its median, and the spread that a family shares and that each member has."""

    median: float
    shared: float
    own: float = 0.0


# Weights of squared distances, and variances of effects, each before division by the number of knobs.
APART = {
    "position": Belief(9.0, 1.0, 1.0),
    "level": Belief(0.1, 1.5, 1.0),
    "switch": Belief(0.7, 1.0, 1.0),
    "alignment": Belief(0.3, 1.0, 1.0),
}
EFFECTS = {
    "slope": Belief(0.3, 1.0, 1.0),
    "bend": Belief(0.2, 1.0, 1.0),
    "wave": Belief(0.01, 1.5, 1.0),
    "level": Belief(0.03, 1.5, 1.0),
    "switch": Belief(0.3, 1.0, 1.0),
    "alignment": Belief(0.3, 1.0, 1.0),
}
RELEVANCE = 1.2  # the spread that all weights of one knob share
SINGLES = {
    "smooth": Belief(1.2, 1.0),
    "rough": Belief(0.03, 1.5),
    "pairs": Belief(0.1, 1.5),
    "sharing": Belief(1.0, 1.5),  # the odds that an effect is common to all cases
    "softness": Belief(1.5, 2.0),  # see `Warp`
    "scatter": Belief(0.002, 2.5),  # noise that grows with the distance from the best readings
    "wander": Belief(0.003, 2.5),
    "trend": Belief(0.003, 3.0),
    "bench": Belief(0.01, 2.5),
}
CASE_SCALE = Belief(1.0, 0.5, 0.6)
WARM_SCALE = Belief(0.55, 0.8, 0.6)
CONDITION = Belief(1.0, 0.7, 0.7)
NOISE = Belief(0.01, 3.0, 0.6)  # own: of each case
BENCH_NOISE = Belief(1.0, 0.0, 1.0)
HINT_SPREAD = 0.35
INHERIT = 0.6  # how far the priors move toward what earlier campaigns found
COLD = 1.6  # at this value of the cause "doubt", hints and inheritance are gone, as in a cold start


class Prior:
    """`slices` names the parts of the vector of hyperparameters. All are logs but the hints' weights."""

    def __init__(self, encoder: Encoder, cases: int, conditions: int, hints: int, benches: int) -> None:
        self.slices: dict[str, slice] = {}
        self._means: list[float] = []
        self._causes: dict[Hashable, int] = defaultdict(lambda: len(self._causes))
        self._links: list[tuple[float, int, int]] = []
        self._add_views("apart", encoder.apart, APART, encoder.knob_count)
        self._add_views("effects", encoder.effects, EFFECTS, encoder.knob_count)
        for name, belief in SINGLES.items():
            self._add_family(name, belief, 1)
        self._add_family("case_scale", WARM_SCALE if hints else CASE_SCALE, cases)
        self._add_family("condition", CONDITION._replace(median=CONDITION.median / max(conditions, 1)), conditions)
        self.lasting = len(self._causes)
        """The causes up to here describe the device rather than the bench, and carry over to other campaigns."""
        self._add_family("noise", NOISE, cases)
        self._add_family("hint", Belief(math.exp(1 / max(hints, 1)), 0.0, HINT_SPREAD), hints)
        self._doubt = self._causes["doubt"]
        for name, change in {"hint": -1 / hints, "case_scale": -math.log(WARM_SCALE.median)}.items() if hints else ():
            part = self.slices[name]
            self._links += [(change / COLD, row, self._doubt) for row in range(part.start, part.stop)]
        self._add_family("bench_noise", BENCH_NOISE, benches)  # last, since benches may join at any time
        spreads, rows, columns = zip(*self._links, strict=True)
        self.size = len(self._causes)
        self._mean = np.array(self._means)
        self._forward = sparse.csr_array((spreads, (rows, columns)), shape=(len(self._mean), self.size))
        self._backward = self._forward.T.tocsr()

    def inheriting(self, lasting_causes: Floats) -> "Prior":
        """Moved toward what was found in other campaigns, for as long as they are not doubted."""
        lesson = INHERIT * (self._forward @ self.padded(lasting_causes))
        heir = copy(self)
        heir._mean = self._mean + lesson
        doubt = sparse.eye_array(1, self.size, k=self._doubt)
        heir._forward = self._forward - sparse.csr_array(lesson[:, None] / COLD) @ doubt
        heir._backward = heir._forward.T.tocsr()
        return heir

    def padded(self, causes: Sequence[float] | Floats) -> Floats:
        """Causes that a fit lacks, as for a bench that has joined since, start from the prior."""
        return np.append(causes, np.zeros(self.size))[: self.size]

    def values(self, causes: Floats) -> dict[str, Floats]:
        logs = self._mean + self._forward @ causes
        values = np.exp(np.clip(logs, -25, 25))
        return {name: (logs if name == "hint" else values)[part] for name, part in self.slices.items()}

    def pull_back(self, gradients: dict[str, Floats]) -> Floats:
        """From gradients by the logs of the hyperparameters to the gradient by the causes."""
        by_log = np.empty(len(self._mean))
        for name, part in self.slices.items():
            by_log[part] = gradients[name]
        return np.asarray(self._backward @ by_log)

    def _add_views(self, name: str, views: Sequence[View], beliefs: dict[str, Belief], knobs: int) -> None:
        start = len(self._means)
        for view in views:
            median, shared, own = beliefs[view.name]
            for knob in view.knobs.tolist():
                self._add(median / knobs, {(name, view.name): shared, (name, view.name, knob): own, knob: RELEVANCE})
        self.slices[name] = slice(start, len(self._means))

    def _add_family(self, name: str, belief: Belief, members: int) -> None:
        start = len(self._means)
        for member in range(members):
            self._add(belief.median, {name: belief.shared, (name, member): belief.own})
        self.slices[name] = slice(start, len(self._means))

    def _add(self, median: float, spreads: dict[Hashable, float]) -> None:
        row = len(self._means)
        self._links += [(spread, row, self._causes[cause]) for cause, spread in spreads.items() if spread]
        self._means.append(math.log(median))
