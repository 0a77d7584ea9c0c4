"""One network for all parts, in which a part is a few numbers: its traits.

Parts of one design are much alike, so every part's rows sharpen every other's peak. The traits shift the
ordered inputs, as offsets and skews do in silicon, and a few more enter the network for what no shift explains.
Any other traits describe a part that has not been made yet, which is what tuning a new part rests on.
"""

from dataclasses import dataclass

import numpy as np

from labagent.knob import Floats
from labagent.space import Space
from labagent.surrogates.base import Flattening, Indices
from labagent.surrogates.network import Network, Singles, Tape

FREE_TRAITS = 4
MAX_QUIRKY_LEVELS = 32
SPREAD = 12**0.5  # gives the unit interval a variance of 1
CHUNK = 1024  # rows that stay in the processor's cache


class Inputs:
    """The network's inputs: a number for each ordered axis, the free traits, then flags for single levels."""

    def __init__(self, axes: Space, quirks: bool) -> None:
        self.quirks = quirks
        knobs = list(axes.knobs.values())
        self.ordered = [index for index, knob in enumerate(knobs) if knob.kind != "unordered"]
        sizes = {
            index: knob.size or 0
            for index, knob in enumerate(knobs)
            if knob.kind == "unordered" or (quirks and not knob.log and 2 < (knob.size or 0) <= MAX_QUIRKY_LEVELS)
        }
        self._flagged, self._sizes = list(sizes), np.array(list(sizes.values()), dtype=int)
        self.traits = len(self.ordered) + FREE_TRAITS
        self._starts = self.traits + np.cumsum(self._sizes) - self._sizes
        self.width = self.traits + int(self._sizes.sum())

    def __call__(self, points: Floats, traits: Singles) -> Singles:
        inputs = np.zeros((len(points), self.width), dtype=np.float32)
        inputs[:, : len(self.ordered)] = (points[:, self.ordered] - 0.5) * SPREAD
        inputs[:, : self.traits] += traits
        if self._flagged:
            levels = np.clip((points[:, self._flagged] * self._sizes).astype(int), 0, self._sizes - 1)
            np.put_along_axis(inputs, self._starts + levels, 1.0, axis=1)
        return inputs


@dataclass
class SharedNetwork:
    inputs: Inputs
    members: list[Network]
    """Their answers are averaged."""
    traits: Singles
    """A row for each part."""
    flattening: Flattening
    error: float = 0.0
    """How far readings near the peak lie from its predictions, on the flattened scale: noise and misfit."""

    def predict(self, points: Floats, parts: Indices) -> Floats:
        return self.flattening.undo(self.flat(points, self.traits[parts]))

    def flat(self, points: Floats, traits: Singles) -> Floats:
        """The flattened merit at each point, on a part with that row's traits."""
        total = np.zeros(len(points))
        for start in range(0, len(points), CHUNK):
            rows = slice(start, start + CHUNK)
            inputs = self.inputs(points[rows], traits[rows])
            total[rows] = sum(member(inputs)[:, 0] for member in self.members)
        return total / len(self.members)

    def flat_with_slopes(self, points: Floats, traits: Singles) -> tuple[Floats, Floats]:
        """Also its derivative by each trait."""
        inputs = self.inputs(points, traits)
        total, slopes = np.zeros(len(points)), np.zeros(traits.shape)
        for member in self.members:
            tape: Tape = []
            output = member(inputs, tape)
            total += output[:, 0]
            slopes += member.backward(tape, np.ones_like(output))[1][:, : self.inputs.traits]
        return total / len(self.members), slopes / len(self.members)
