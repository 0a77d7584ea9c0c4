"""What earlier campaigns expect of a metric, adjusted to the part at hand.

Another part differs in level, and its best setting lies a little elsewhere. So each earlier model is offset in
each case and shifted along the knobs that matter most to it. The process then weighs it, and models the rest.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from labagent.knob import Floats
from labagent.optimizers.auto import gp
from labagent.optimizers.auto.features import Features, Ints
from labagent.optimizers.auto.scale import Scale
from labagent.optimizers.auto.terrain import Terrain

if TYPE_CHECKING:
    from labagent.optimizers.auto.metric import MetricModel

SHIFTED_KNOBS = 8
SHIFT = 0.13  # the prior deviation of a shift, in ranges of its knob
PROBE = 0.04  # the step of the finite differences


class Hints:
    """`shifts` hold SHIFTED_KNOBS numbers for each earlier model; `sample` gives the readings to line up with."""

    def __init__(
        self, terrain: Terrain, models: Sequence["MetricModel"], scale: Scale, sample: gp.Sample, shifts: Floats
    ) -> None:
        self._terrain, self._models, self._scale, self._sample = terrain, models, scale, sample
        self._shifts = shifts.reshape(len(models), SHIFTED_KNOBS)
        self._offsets = np.zeros((terrain.case_count, len(models)))
        cases = sample.where.cases
        hinted = self(sample.features)[np.arange(len(cases)), cases]
        for case in np.unique(cases) if models else ():
            self._offsets[case] = np.median((hinted - sample.readings[:, None])[cases == case], axis=0)
        self.at_readings: Floats = hinted - self._offsets[cases]

    def __call__(self, features: Features) -> Floats:
        """[setting, case, earlier model]"""
        hinted = np.zeros((len(features.points), *self._offsets.shape))
        for index, shift in enumerate(self._shifts):
            hinted[:, :, index] = self._expected(index, features.points, shift)
        return hinted - self._offsets

    def refined_shifts(self, process: gp.Process) -> tuple[Floats, float]:
        """One Gauss-Newton step toward the shifts that leave the process least to explain.

        Also their price: how much they must lower its loss to be likelier than no shifts at all.
        """
        slopes = np.hstack([self._slopes(index, process) for index in range(len(self._models))])
        shifts, weighted = self._shifts.ravel(), slopes.T @ process.precision
        curvature = weighted @ slopes + np.eye(len(shifts)) / SHIFT**2
        step = np.linalg.solve(curvature, weighted @ process.residuals - shifts / SHIFT**2)
        shifts = shifts + np.clip(step, -SHIFT, SHIFT)
        return shifts, float(shifts @ shifts / SHIFT**2 + np.linalg.slogdet(curvature * SHIFT**2)[1]) / 2

    def _slopes(self, index: int, process: gp.Process) -> Floats:
        """Of the prior mean by one model's shifts: [reading, knob]."""
        points, cases = self._sample.features.points, self._sample.where.cases
        probes = self._shifts[index] + PROBE * np.vstack([np.eye(SHIFTED_KNOBS), -np.eye(SHIFTED_KNOBS)])
        expected = self._expected(index, np.tile(points, (len(probes), 1)), probes.repeat(len(points), axis=0))
        expected = (expected - self._offsets[:, index]).reshape(len(probes), len(points), -1)
        above, below = np.split(process.warp(expected[:, np.arange(len(points)), cases]), 2)
        return np.asarray(process.hyper["hint"][index] * (above - below).T / (2 * PROBE))

    def _expected(self, index: int, points: Floats, shifts: Floats) -> Floats:
        model, moved = self._models[index], points.copy()
        knobs: Ints = self._terrain.encode.most_telling(model.process.hyper["apart"], SHIFTED_KNOBS)
        moved[:, knobs] += shifts[..., : len(knobs)]
        return self._scale(model.expected(self._terrain.encode(np.clip(moved, 0, 1))))
