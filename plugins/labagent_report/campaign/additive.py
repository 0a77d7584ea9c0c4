"""An objective as a sum of one curve per knob, by ridge regression. It is quick, and says how well it predicts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from labagent.knob import Floats, Knob, Value

MOST_COLUMNS, MOST_WAVES, MOST_CHOICES = 600, 4, 12
_PENALTIES = np.logspace(-2, 4, 13)


class Term:
    """One knob's columns: smooth waves for a number, and one for each common choice otherwise."""

    def __init__(self, knob: Knob, values: Sequence[Value], room: int) -> None:
        self.knob, self.values = knob, values
        self._waves = np.arange(1, min(room, MOST_WAVES + 1))
        common = {choice for choice, _ in Counter(values).most_common(min(MOST_CHOICES, 4 * room))}
        self.choices = [choice for choice in knob.choices if choice in common] if knob.kind == "unordered" else []

    def columns(self, values: Sequence[Value]) -> Floats:
        if self.knob.kind == "unordered":
            return np.array([[value == choice for choice in self.choices] for value in values], dtype=float)
        unit = self.knob.to_unit(values)[:, None]
        return np.hstack([2 * unit, np.cos(np.pi * unit * self._waves) / self._waves])


@dataclass(frozen=True)
class Effect:
    term: Term
    weights: Floats
    offset: float
    share: float
    """Of all that the curves explain."""
    readings: Floats
    """Each setting's objective, less the effects of the other knobs."""

    def at(self, values: Sequence[Value]) -> Floats:
        """The objective, with the other knobs at their average effect."""
        return self.term.columns(values) @ self.weights + self.offset


def fit(
    knobs: dict[str, Knob], settings: Sequence[dict[str, Value]], objective: Floats
) -> tuple[dict[str, Effect], float]:
    """The effects, largest first; and R² on settings left out one at a time."""
    room = max(1, MOST_COLUMNS // len(knobs))
    terms = {name: Term(knob, [each[name] for each in settings], room) for name, knob in knobs.items()}
    blocks = [term.columns(term.values) for term in terms.values()]
    design, mean = np.hstack(blocks), float(objective.mean())
    weights, r2 = _ridge(design - design.mean(axis=0), objective - mean)
    parts = np.split(weights, np.cumsum([block.shape[1] for block in blocks])[:-1])
    curves = np.array([block @ part for block, part in zip(blocks, parts, strict=True)])
    levels, variances = curves.mean(axis=1), curves.var(axis=1)
    residuals = objective - curves.sum(axis=0) + levels.sum()
    effects = {
        name: Effect(term, part, mean - level, variance / (variances.sum() or 1), residuals + curve - level)
        for (name, term), part, curve, level, variance in zip(
            terms.items(), parts, curves, levels, variances, strict=True
        )
    }
    return dict(sorted(effects.items(), key=lambda item: -item[1].share)), r2


def _ridge(design: Floats, target: Floats) -> tuple[Floats, float]:
    """Both are centred. The penalty is the one that best predicts rows left out."""
    squares, axes = np.linalg.eigh(design.T @ design)
    rotated = design @ axes
    shrinks = 1 / (np.maximum(squares, 0)[:, None] + _PENALTIES)
    weights = shrinks * (rotated.T @ target)[:, None]
    leverage = rotated**2 @ shrinks + 1 / len(target)
    errors = np.mean(((target[:, None] - rotated @ weights) / (1 - leverage)) ** 2, axis=0)
    best = int(errors.argmin())
    return axes @ weights[:, best], float(1 - errors[best] / target.var())
