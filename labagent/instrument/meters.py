"""Metrics, sampled or read once."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from labagent.errors import BadSetting, BenchFault
from labagent.instrument import reply
from labagent.instrument.session import Session, Values
from labagent.instrument.tables import DeviceTable, Reading
from labagent.knob import Floats
from labagent.problem import OVERLOAD, Metric
from labagent.run import Metrics

_REDUCTIONS: dict[str, Callable[[Floats], float]] = {
    "mean": np.mean,
    "median": np.median,
    "min": np.min,
    "max": np.max,
    "std": np.std,
    "sum": np.sum,
    "peak-to-peak": np.ptp,
    "rms": lambda values: math.sqrt(np.mean(values**2)),
    "last": lambda values: values[-1],
}


def measure(session: Session, reading: Reading, values: Values, reduction: str | None, into: str = "") -> float:
    """One reply, in the unit `into` unless it has its own scale. NaN if any part of it is an overload."""
    session.run(reading.before, values)
    into = into if reading.scale is None else ""

    def listed(text: str) -> list[float]:
        return [session.number(reading, field, into) for field in reply.fields(text)]

    if reading.block:
        numbers = _block(session, reading, values)
    elif reduction and reading.query:
        numbers = np.array(session.ask(reading, values, listed, [0.0]), dtype=float)
    else:
        numbers = np.array([session.fetch(reading, 0.0, values, into)], dtype=float)
    if not (np.abs(numbers) < OVERLOAD).all():
        return math.nan
    if reading.block and reading.unit:
        numbers *= 10.0 ** reply.power(reading.unit, into)
    numbers = numbers * (1.0 if reading.scale is None else reading.scale) + reading.offset
    return float(_REDUCTIONS[reduction or "last"](numbers))


def _block(session: Session, reading: Reading, values: Values) -> Floats:
    kind = np.dtype(reading.block).newbyteorder(">" if reading.byte_order == "big" else "<")
    data = session.ask_block(reading, values)
    if not data or len(data) % kind.itemsize:
        raise BenchFault(f"{reading.query!r} gave a block of {len(data)} bytes, which is no list of {reading.block}")
    with np.errstate(invalid="ignore"):
        return np.frombuffer(data, kind).astype(float)


def _over_time(samples: Sequence[tuple[float, float]], reduction: str) -> float:
    times, values = np.array(samples).T
    if np.isnan(values).any():
        return math.nan
    if reduction == "integral":
        return float(np.trapezoid(values, times))
    if reduction == "mean" and times[-1] > times[0]:  # samples come unevenly
        return float(np.trapezoid(values, times) / (times[-1] - times[0]))
    return float(_REDUCTIONS[reduction](values))


class Meters:
    def __init__(self, config: DeviceTable, declared: Mapping[str, Metric], session: Session) -> None:
        self._readings, self._session = config.read, session
        self._limited = {name: binding.limited for name, binding in config.set.items()}
        self._units = {name: metric.unit for name, metric in declared.items()}
        self._samples: dict[str, list[tuple[float, float]]] = {}
        self._values: Values = {}
        self._sampling = False
        self._spoilt: BenchFault | BadSetting | None = None

    def start(self, values: Values) -> None:
        self._samples = {name: [] for name, reading in self._readings.items() if reading.every}
        self._values, self._spoilt, self._sampling = values, None, True
        self.sample(all_due=True)

    def sample(self, all_due: bool = False) -> None:
        now = self._session.link.clock.now
        for name, samples in self._samples.items() if self._sampling and not self._spoilt else ():
            if all_due or not samples or now() - samples[-1][0] >= (self._readings[name].every or 0) * 0.9:
                try:
                    asked, value = now(), self._measure(name, self._values)
                    samples.append(((asked + now()) / 2, value))
                    self._refuse_compliance()
                except (BenchFault, BadSetting) as error:
                    self.spoil(error)
                    return

    def spoil(self, error: BenchFault | BadSetting) -> None:
        """A tick has no run to fail, so `read` reports this."""
        self._spoilt = self._spoilt or error

    def stop(self) -> None:
        try:
            self.sample(all_due=True)
        finally:
            self._sampling = False

    def read(self, values: Values) -> Metrics:
        if self._spoilt:
            raise self._spoilt
        self._refuse_compliance()
        with self._session.registers.at_a_glance():  # a second read of a clear-on-read register would find zeros
            metrics = {
                name: _over_time(self._samples[name], reading.reduce or "mean")
                if reading.every
                else self._measure(name, values)
                for name, reading in self._readings.items()
            }
        if metrics:
            self._refuse_compliance()
        return metrics

    def _measure(self, name: str, values: Values) -> float:
        reading, unit = self._readings[name], self._units.get(name, "")
        if reading.reduce == "integral":
            unit = unit[:-1] + "W" if unit.endswith("J") else ""
        return measure(self._session, reading, values, None if reading.every else reading.reduce, unit)

    def _refuse_compliance(self) -> None:
        if limited := self._session.raised(self._limited):
            raise BadSetting(f"{limited} is in compliance, so the readings are not data")
