"""What an optimizer implements: runs in, proposals out. It does no I/O once it is built."""

import enum
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from labagent.baseline import Baseline
from labagent.problem import Problem
from labagent.run import Run
from labagent.schema import Table
from labagent.space import Setting

OptionsT = TypeVar("OptionsT", bound=Table)


@dataclass(frozen=True)
class Request:
    """A bench asks for its next run."""

    bench: str
    rng: np.random.Generator
    """Seeded by the campaign's seed and the run's number. The only randomness that `propose` may use."""
    pending: Sequence[Run]
    """Search runs that have been handed out and not yet observed."""
    memo: Any
    """The memo of the last proposal, or None."""
    conditions: Setting
    """Those that the bench is in now; empty at first."""
    runs_left: int | None
    """How many more runs the search may take, if the budget counts runs."""


@dataclass(frozen=True)
class Proposal:
    setting: Setting
    case: int = 0
    memo: Any = None
    """A small JSON value. It is journalled, so state kept here survives a kill."""
    conditions: Setting | None = None
    """Conditions between the cases, when a data set is being collected; `case` is then the nearest."""


class NoProposal(enum.Enum):
    WAIT = "nothing until a pending run is told"
    EXHAUSTED = "nothing, ever"


@dataclass(frozen=True)
class Finalist:
    setting: Setting
    objective: float
    """As the optimizer estimates it, in the goal's own sign."""
    feasible: bool = True
    """Whether it is expected to meet the limits."""
    riskiest: tuple[int, ...] = ()
    """The cases most likely to rule it out. Confirmation takes them first."""


class Optimizer(ABC, Generic[OptionsT]):
    """It never schedules stock or confirmation runs.

    A resumed campaign replays `observe` and nothing else, and must then propose what it would have
    proposed anyway. So neither `propose` nor `finalists` may leave behind state that changes a later answer.
    It is built before the bench has been opened: `baseline.setting` is settled by the first call, not before.
    """

    Options: ClassVar[type[Table]] = Table
    """The keys of `[optimizer]`, less `name`."""
    least_search_runs: ClassVar[int] = 0
    """A small budget keeps for confirmation only what is left after so many."""

    def __init__(self, options: OptionsT, problem: Problem, baseline: Baseline) -> None:
        self.options = options
        self.problem = problem
        self.baseline = baseline

    @abstractmethod
    def observe(self, run: Run) -> None:
        """Learn from a search, stock or confirmation run that ended `ok` or `failed`; bench faults never get here.

        The baseline already holds a stock reading for the run's bench and case, if stock works. Every
        metric is finite. A setting may have been clamped: see `run.setting`.
        """

    @abstractmethod
    def propose(self, request: Request) -> Proposal | NoProposal:
        """A legal setting, and the case to measure it in."""

    @abstractmethod
    def finalists(self) -> list[Finalist]:
        """A few settings worth confirming, best first, preferring those a standard error inside each limit."""
