"""A campaign's answer."""

from dataclasses import dataclass, field
from typing import Literal

from labagent.run import Metrics
from labagent.space import Setting

Verdict = Literal["improved", "no-gain", "infeasible", "unconfirmed"]
Interval = tuple[float, float]


@dataclass(frozen=True)
class Estimate:
    mean: float
    interval: Interval | None
    """At 95%; None from a single reading."""


@dataclass(frozen=True)
class Margin:
    """The room that a limit leaves, in its own units; negative when it is broken."""

    limit: str
    mean: float
    interval: Interval | None
    holds: bool
    scale: float
    """The size of what is compared: mean / scale is the relative margin."""


@dataclass(frozen=True)
class CaseResult:
    """The finalist beside stock, from the confirmation runs of one case."""

    name: str
    pairs: int
    objective: Estimate | None
    stock_objective: float | None
    margins: list[Margin]
    metrics: Metrics
    stock_metrics: Metrics


@dataclass(frozen=True)
class Result:
    verdict: Verdict = "unconfirmed"
    knobs: Setting = field(default_factory=dict)
    """The setting to use. It is stock when the verdict is `no-gain`."""
    objective: float | None = None
    interval: Interval | None = None
    """At 95%, from confirmation runs alone; None before those."""
    stock: Setting | None = None
    stock_objective: float | None = None
    finalist: Setting | None = None
    """The setting that `gain`, `cases` and `benches` describe."""
    gain: Estimate | None = None
    """How much better than stock the finalist's objective is, in the objective's units."""
    cases: list[CaseResult] = field(default_factory=list)
    benches: dict[str, Estimate] = field(default_factory=dict)
    """The gain on each bench, when several took part."""
    why: str = ""
    """What the verdict rests on."""

    def relative(self, amount: float) -> float | None:
        """An amount of the objective as a fraction of stock's."""
        return amount / abs(self.stock_objective) if self.stock_objective else None

    def sentence(self) -> str:
        gain = ""
        if self.gain and self.gain.interval and all(m.holds for case in self.cases for m in case.margins):
            low, high = map(self.amount, self.gain.interval)
            gain = f" Its gain over stock is {self.amount(self.gain.mean)} (95% interval {low} to {high})."
        return f"{self.verdict}: {self.why}.{gain}"

    def amount(self, amount: float) -> str:
        fraction = self.relative(amount)
        return f"{fraction:.1%}" if fraction is not None and abs(fraction) < 10 else f"{amount:.4g}"


@dataclass(frozen=True)
class Progress:
    phase: str
    """search, confirmation or done."""
    runs: int
    elapsed: float
    seconds_left: float | None
    result: Result
