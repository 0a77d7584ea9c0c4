"""A scikit-learn model for each part, as one surrogate."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from labagent.errors import InputError
from labagent.knob import Floats, Value
from labagent.space import Space
from labagent.surrogates.base import Indices
from labagent.surrogates.kinds import FULL_EPOCHS, Job, kind_of
from labagent.surrogates.rows import Rows


@dataclass(frozen=True)
class PerPart:
    axes: Space
    scaled: bool
    estimators: dict[int, Any]

    @classmethod
    def fit(
        cls,
        model: str,
        rows: Rows,
        seed: int = 0,
        hyperparameters: Mapping[str, Value] | None = None,
        epochs: int = FULL_EPOCHS,
    ) -> Self:
        kind, chosen = kind_of(model), {**kind_of(model).defaults, **(hyperparameters or {})}
        assert kind.build
        if objection := Space(kind.search).objection(chosen):
            raise InputError(f"the hyperparameters of {model}: {objection}")
        surrogate = cls(rows.axes, kind.scaled, {})
        for part in np.unique(rows.parts).tolist():
            own = rows.on_part(part)
            inputs = surrogate.inputs(own.points)
            estimator = surrogate.estimators[part] = kind.build(Job(len(own), inputs.shape[1], seed, epochs), **chosen)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)  # the epochs are capped on purpose
                estimator.fit(inputs, own.merit)
        return surrogate

    def predict(self, points: Floats, parts: Indices) -> Floats:
        inputs, merit = self.inputs(points), np.empty(len(points))
        for part in np.unique(parts).tolist():
            merit[parts == part] = self.estimators[part].predict(inputs[parts == part])
        return merit

    def inputs(self, points: Floats) -> NDArray[np.floating]:
        if not self.scaled:
            points = points.copy()
            for column, axis in zip(points.T, self.axes.knobs.values(), strict=True):
                if axis.kind != "unordered":
                    column[:] = axis.from_unit(column)
            return self.axes.features(points)
        return (2 * self.axes.features(points) - 1).astype(np.float32)
