"""What stock reads now, from the few stock runs so far: its level, its drift and its noise."""

import math
from collections import defaultdict

import numpy as np

from labagent.knob import Floats
from labagent.run import Metrics, Run
from labagent.space import Setting

FIRST_GAP, LONGEST_GAP = 8, 64
STEADY_GROWTH = 6  # of the gap with each repeat, in place of doubling, while stock reads the same every time
HARMLESS_DRIFT = 0.003  # of the level
QUIET_NOISE = 0.001  # of the level
_DRIFT_RATIOS = np.array([1e-4, 3e-3, 3e-2, 0.3, 3.0])  # drift variance per run, over noise variance


class Track:
    """One metric of stock on one bench: a level per case, which all wander together, under noise.

    It is a bank of Kalman filters, one for each guess at how drift compares with noise, weighted by how well
    each predicted the readings. Positive metrics are followed in logs, so that cases share relative drift.
    """

    def __init__(self) -> None:
        self.readings: list[tuple[int, int, float]] = []
        self.in_logs = True
        self._reset()

    def add(self, position: int, case: int, reading: float) -> None:
        self.readings.append((position, case, reading))
        first = self._first.get(case, reading)
        if self.in_logs and not (reading > 0 and 0.5 < reading / first < 2):  # a level near zero has no ratio
            self.in_logs = False
            self._reset()
            for earlier in self.readings[:-1]:
                self._update(*earlier)
        self._update(position, case, reading)

    def level(self, case: int) -> float | None:
        if case not in self._slot:
            return None
        shift = float(self._weights @ self._shifts[:, self._slot[case]])
        return self._first[case] * math.exp(shift) if self.in_logs else self._first[case] + shift

    def noise(self, case: int) -> float | None:
        """The standard deviation of one reading; None until some case has been read twice."""
        if not self.repeats or (level := self.level(case)) is None:
            return None
        return math.sqrt(self._variance()) * (level if self.in_logs else 1)

    def varies_within(self, share: float) -> bool:
        """Whether its noise has been at most this share of its level."""
        return self._variance() <= self._amount(share) ** 2

    def may_be_saturated(self) -> bool:
        """A count or a rate that rests at 0 or 1 says nothing of its noise under other settings."""
        return any(first in (0, 1) for first in self._first.values())

    def steady_for(self) -> float:
        """After how many runs drift is expected to outgrow both noise and what is harmless."""
        variance = self._variance()
        drift = variance * math.exp(self._weights @ np.log(_DRIFT_RATIOS))
        return max(variance, self._amount(HARMLESS_DRIFT) ** 2) / drift if drift and self.repeats > 1 else math.inf

    def _variance(self) -> float:
        return float(self._weights @ self._squares) / max(self.repeats, 1)

    def _amount(self, share: float) -> float:
        return share * (1 if self.in_logs else max(map(abs, self._first.values())))

    def _reset(self) -> None:
        guesses = len(_DRIFT_RATIOS)
        self.repeats = self._position = 0
        self._slot: dict[int, int] = {}
        self._first: dict[int, float] = {}
        self._shifts: Floats = np.zeros((guesses, 0))  # of each case from its first reading
        self._covariance: Floats = np.zeros((guesses, 0, 0))  # in units of the noise variance
        self._squares, self._log_spreads = np.zeros(guesses), np.zeros(guesses)
        self._weights = np.full(guesses, 1 / guesses)

    def _update(self, position: int, case: int, reading: float) -> None:
        self._covariance += (_DRIFT_RATIOS * max(position - self._position, 0))[:, None, None]
        self._position = position
        if case not in self._slot:
            self._slot[case], self._first[case] = len(self._slot), reading
            self._shifts = np.pad(self._shifts, ((0, 0), (0, 1)))
            self._covariance = np.pad(self._covariance, ((0, 0), (0, 1), (0, 1)))
            self._covariance[:, -1, -1] = 1.0
            return
        slot, first = self._slot[case], self._first[case]
        surprise = (math.log(reading / first) if self.in_logs else reading - first) - self._shifts[:, slot]
        shared = self._covariance[:, slot]
        spread = shared[:, slot] + 1.0
        gain = shared / spread[:, None]
        self._shifts += gain * surprise[:, None]
        self._covariance -= gain[:, :, None] * shared[:, None, :]
        self.repeats += 1
        self._squares += surprise**2 / spread
        self._log_spreads += np.log(spread)
        evidence = -0.5 * (self.repeats * np.log(self._squares + 1e-300) + self._log_spreads)
        self._weights = np.exp(evidence - evidence.max())
        self._weights /= self._weights.sum()


class Baseline:
    """Time is counted in runs of each bench, so that the same readings always give the same answers."""

    def __init__(self, setting: Setting | None, metrics: frozenset[str]) -> None:
        self.setting = setting
        """Stock's knobs: empty if stock is no point of the space, and None if there is no stock."""
        self._metrics = sorted(metrics)
        self._tracks: dict[str, dict[str, Track]] = defaultdict(lambda: defaultdict(Track))
        self._position: dict[str, int] = defaultdict(int)
        self._levels: dict[tuple[str, int], Metrics] = {}
        self._reference: dict[int, Metrics] = {}

    def observe(self, run: Run) -> None:
        self._position[run.bench] += 1
        if not run.is_stock or run.status != "ok":
            return
        for name in self._metrics:
            if name in run.metrics:
                self._tracks[run.bench][name].add(self._position[run.bench], run.case, run.metrics[name])
        self._levels.clear()
        self._reference.setdefault(run.case, self.stock(run.bench, run.case))

    @property
    def benches(self) -> list[str]:
        return list(self._position)

    def stock(self, bench: str, case: int) -> Metrics:
        """The goal's metrics as stock would read them now; empty if it has not been read there."""
        if (bench, case) not in self._levels:
            levels = {name: track.level(case) for name, track in self._tracks[bench].items()}
            self._levels[bench, case] = {name: level for name, level in levels.items() if level is not None}
        return self._levels[bench, case]

    def reference(self, case: int) -> Metrics:
        """Stock's first reading in this case: the fixed level that `steady` refers to."""
        return self._reference.get(case, {})

    def steady(self, run: Run) -> Metrics:
        """The metrics of a run that just ended, with drift and its bench's offset from the reference removed."""
        metrics, reference = dict(run.metrics), self.reference(run.case)
        for name, now in self.stock(run.bench, run.case).items():
            if name in metrics and name in reference:
                if self._tracks[run.bench][name].in_logs and reference[name] > 0:
                    metrics[name] *= reference[name] / now
                else:
                    metrics[name] += reference[name] - now
        return metrics

    def noise(self, bench: str, case: int) -> Metrics:
        """The standard deviation of one stock reading, for each metric where it has been measured."""
        deviations = {name: track.noise(case) for name, track in self._tracks[bench].items()}
        return {name: deviation for name, deviation in deviations.items() if deviation is not None}

    def repeats(self, bench: str) -> int:
        """How many readings the noise rests on."""
        return min((track.repeats for track in self._tracks[bench].values()), default=0)

    def is_quiet(self, bench: str) -> bool:
        """Whether stock has been read again, with so little noise that fewer pairs confirm a winner."""
        repeats, tracks = self.repeats(bench), self._tracks[bench].values()
        most = QUIET_NOISE if repeats > 1 else 0.0  # one repeat may be close by chance
        return repeats > 0 and all(track.varies_within(most) and not track.may_be_saturated() for track in tracks)

    def gap(self, bench: str) -> float:
        """How many runs may pass before stock is read again: more as the bench proves steady."""
        is_steady = all(track.varies_within(HARMLESS_DRIFT) for track in self._tracks[bench].values())
        proven = FIRST_GAP * (STEADY_GROWTH if is_steady else 2) ** min(self.repeats(bench), 8)
        steady = min((track.steady_for() for track in self._tracks[bench].values()), default=math.inf)
        return max(FIRST_GAP, min(proven, steady, LONGEST_GAP))
