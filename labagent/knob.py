"""One knob or condition, and its place on the unit interval where optimizers work."""

import math
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, Literal, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BeforeValidator, Field, StrictBool, model_validator

from labagent.schema import Table, plain

Value = bool | int | float | str
Floats = NDArray[np.float64]
LARGEST_INTEGER = 2**53  # floats hold every integer up to here


def _value(value: object) -> Value:
    value = plain(value)
    if not isinstance(value, Value):
        raise ValueError(f"should be a number, text or true/false, not {value!r:.60}")
    if isinstance(value, int | float) and not abs(value) < 1e300:
        raise ValueError(f"should be a finite number, not {value!r:.60}")
    if isinstance(value, int) and abs(value) > LARGEST_INTEGER:
        raise ValueError(f"should lie within ±2**53; list {value} as text")
    return value


def _number(value: object) -> int | float:
    number = _value(value)
    if isinstance(number, bool | str):
        raise ValueError(f"should be a number, not {value!r:.60}")
    return number


CheckedValue = Annotated[Value, BeforeValidator(_value)]
CheckedNumber = Annotated[int | float, BeforeValidator(_number)]


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


class Knob(Table):
    """A range or a list of values. Each level of a discrete knob owns a cell of the unit interval."""

    low: CheckedNumber | None = None
    high: CheckedNumber | None = None
    step: CheckedNumber | None = None
    log: StrictBool = False
    values: list[CheckedValue] | None = None
    stock: CheckedValue | None = None
    group: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_a_table(cls, table: object) -> object:
        if not isinstance(table, dict | Knob):
            example = "{ low = 1, high = 9 } or { values = [1, 2, 3] }"
            raise ValueError(f"should be a table like {example}, not {table!r:.60}")
        return table

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.values is not None:
            if self.log or (self.low, self.high, self.step) != (None, None, None):
                raise ValueError("give either values, or low and high (with step or log)")
            if not self.values or len(set(self.values)) < len(self.values):
                raise ValueError("values should list one value or more, each once")
        elif self.low is None or self.high is None:
            raise ValueError("give low and high, or values")
        elif self.low > self.high:
            raise ValueError(f"low ({self.low}) is above high ({self.high}); swap them")
        elif self.log and self.low <= 0:
            raise ValueError(f"log needs low above 0, not {self.low}")
        elif self.step is not None and self.step <= 0:
            raise ValueError(f"step should be above 0, not {self.step}")
        return self

    @cached_property
    def kind(self) -> Literal["int", "float", "ordered", "unordered"]:
        if self.values is not None:
            return "ordered" if all(map(is_number, self.values)) else "unordered"
        return "int" if all(isinstance(n, int) for n in (self.low, self.high, self.step or 1)) else "float"

    @cached_property
    def choices(self) -> list[Value]:
        """The listed values, in order of size if they are numbers."""
        return sorted(self.values or [], key=float) if self.kind == "ordered" else self.values or []

    @cached_property
    def size(self) -> int | None:
        """How many levels it has; None if it is continuous."""
        if self.values is not None:
            return len(self.values)
        low, high, step = self._range
        if low == high:
            return 1
        return int((Decimal(str(high)) - Decimal(str(low))) / Decimal(str(step))) + 1 if step else None

    def levels(self) -> list[Value]:
        """Every value of a discrete knob."""
        if self.values is not None:
            return self.choices
        return list(self.level(np.arange(self.size or 0)).tolist())

    def level(self, index: NDArray[Any]) -> NDArray[Any]:
        """The values of a discrete knob that have these numbers, counted from 0."""
        if self.values is not None:
            return np.asarray(self._choice_array[index.astype(int)], dtype=self._choice_array.dtype)
        low, _, step = self._range
        if self.kind == "int":
            return np.asarray(low + index.astype(np.int64) * step)
        return np.asarray(np.round(low + index * step, self._decimals) if step else low + 0.0 * index)

    def __contains__(self, value: object) -> bool:
        if self.values is not None:
            return value in self.values
        low, high, step = self._range
        if not is_number(value) or not low <= cast(float, value) <= high:
            return False
        if self.kind == "int":
            return (cast(float, value) - low) % step == 0
        return self.size is None or math.isclose(self.from_unit(self.to_unit(value)), cast(float, value))

    def __str__(self) -> str:
        if self.values is not None:
            return ", ".join(map(repr, self.choices[:8])) + (", ..." if len(self.choices) > 8 else "")
        steps = f" in steps of {self._range[2]}" if self._range[2] else ""
        return f"the numbers from {self.low} to {self.high}{steps}"

    def spelling(self, value: Value) -> Value:
        """One of its values, in the type that it was declared in."""
        if self.values is not None:
            return self.values[self.values.index(value)]
        return round(float(value)) if self.kind == "int" else float(value)

    def to_unit(self, values: Any) -> Floats:
        """Values beyond a range land beyond 0..1; text that is no listed choice is NaN."""
        if self.kind == "unordered":
            cells = {choice: (index + 0.5) / len(self.choices) for index, choice in enumerate(self.choices)}
            listed = np.asarray(values, dtype=object)
            return np.reshape([cells.get(value, np.nan) for value in listed.flat], listed.shape)
        if isinstance(values, list):  # stock may be text, such as "max"
            values = [np.nan if isinstance(value, str) else value for value in values]
        numbers = np.asarray(values, dtype=float)
        if self.kind == "ordered":
            count = len(self.choices)
            return np.asarray(np.interp(numbers, self._choice_array, (np.arange(count) + 0.5) / count))
        start, stop = self._span
        scaled = np.log(np.maximum(numbers, self._range[0] / 4)) if self.log else numbers
        return np.asarray((scaled - start) / (stop - start))

    def from_unit(self, unit: ArrayLike) -> NDArray[Any]:
        """The nearest values that the knob may take."""
        inside = np.minimum(np.maximum(unit, 0.0), 1.0)
        if self.values is not None:
            return self.level(np.minimum(inside * len(self.values), len(self.values) - 1))
        (low, high, step), (start, stop) = self._range, self._span
        numbers = start + inside * (stop - start)
        numbers = np.exp(numbers) if self.log else numbers
        if self.size is None:
            return np.asarray(np.minimum(np.maximum(numbers, low), high))
        return self.level(np.minimum(np.maximum(np.rint((numbers - low) / (step or 1)), 0), self.size - 1))

    def value_at(self, unit: float) -> Value:
        if self.values is not None:  # as it was written, even in a list that mixes 1 and 1.5
            return self.choices[min(max(int(unit * len(self.values)), 0), len(self.values) - 1)]
        return cast(Value, self.from_unit(unit).item())

    @cached_property
    def _range(self) -> tuple[float, float, float]:
        """Low, high and step; the step is 0 for a continuous knob."""
        return self.low or 0, self.high or 0, self.step or int(self.kind == "int")

    @cached_property
    def _span(self) -> tuple[float, float]:
        """What 0 and 1 stand for, on the knob's own scale."""
        low, high, step = self._range
        if self.size is not None:
            half = (step or abs(low) or 1) / 2
            high = low + (self.size - 1) * step + half
            low = max(low - half, low / 2) if self.log else low - half
        return (math.log(low), math.log(high)) if self.log else (low, high)

    @cached_property
    def _decimals(self) -> int:
        return max(-int(Decimal(str(number)).as_tuple().exponent) for number in (self.low, self.step or 1))

    @cached_property
    def _choice_array(self) -> NDArray[Any]:
        return np.array(self.choices, dtype=None if self.kind == "ordered" else object)


class Condition(Knob):
    cost: float = Field(default=0.0, ge=0)
    """What a change costs, in runs: a chamber that takes as long to settle as 20 runs costs 20."""

    def tuning_levels(self) -> list[Value]:
        """A range stands for its two ends."""
        if self.values is not None:
            return self.values
        return list(dict.fromkeys(cast(Value, end) for end in (self.low, self.high)))
