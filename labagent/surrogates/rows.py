"""A data set as the arrays that surrogates are fitted to."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from labagent.errors import InputError
from labagent.knob import Floats
from labagent.space import Space
from labagent.surrogates.base import Indices
from labagent.tables.dataset import Dataset

MIN_ROWS, MIN_ROWS_PER_PART = 20, 5


@dataclass(frozen=True)
class Rows:
    axes: Space
    """The knobs with their rules, then the conditions."""
    knob_count: int
    part_count: int
    points: Floats
    parts: Indices
    merit: Floats
    """The target, negated if it is minimised."""

    @classmethod
    def of(cls, data: Dataset) -> Self:
        for name, count in zip(data.parts, np.bincount(data.part, minlength=len(data.parts)), strict=True):
            if count < MIN_ROWS_PER_PART:
                raise InputError(
                    f"part '{name}' has {count} usable rows, and a model needs {MIN_ROWS_PER_PART}; "
                    "measure more, or leave the part out"
                )
        if len(data) < MIN_ROWS:
            raise InputError(f"there are {len(data)} usable rows, and a model needs {MIN_ROWS}; measure more")
        if np.ptp(data.target) == 0:
            raise InputError(f"'{data.target_name}' is {data.target[0]:g} in every row; there is nothing to learn")
        axes = Space({**data.knobs, **data.conditions}, data.space.rules)
        merit = -data.target if data.minimize else data.target
        return cls(axes, len(data.knobs), len(data.parts), data.points(), data.part, merit)

    def __len__(self) -> int:
        return len(self.merit)

    def take(self, rows: Indices) -> Self:
        return replace(self, points=self.points[rows], parts=self.parts[rows], merit=self.merit[rows])

    def on_part(self, part: int) -> Self:
        return self.take(np.flatnonzero(self.parts == part))

    def split(self, rng: np.random.Generator, most: int) -> tuple[Self, Self]:
        """Up to `most` random rows: four fifths to fit to, and a fifth to test on, of every part."""
        rows = rng.permutation(len(self))[:most]
        rows = rows[np.argsort(self.parts[rows], kind="stable")]
        return self.take(np.delete(rows, np.s_[4::5])), self.take(rows[4::5])
