"""One measurement of one setting in one case."""

from dataclasses import dataclass, field
from typing import Any, Literal

from labagent.space import Setting

Metrics = dict[str, float]
Role = Literal["search", "stock", "confirmation", "probe"]
Status = Literal["pending", "ok", "failed", "dropped"]
DEFAULT_BENCH = "main"


@dataclass(slots=True)
class Run:
    number: int
    """From 1. A run that is taken again keeps its number, and its `attempt` goes up."""
    knobs: Setting
    conditions: Setting
    case: int = 0
    """The index of its case in the problem; of the nearest one when a data set is being collected."""
    role: Role = "search"
    is_stock: bool = False
    """A baseline run. Its knobs are empty when stock is not a point of the space."""
    bench: str = DEFAULT_BENCH
    part: str | None = None
    attempt: int = 1
    status: Status = "pending"
    """`failed` is a bad setting; `dropped` was never measured, because its bench or the time gave out."""
    metrics: Metrics = field(default_factory=dict)
    applied: Setting = field(default_factory=dict)
    """Knobs and conditions that were read back as other than asked, with the values in force."""
    why: str = ""
    """Why it failed, or why its last attempt did not count."""
    strikes: int = 0
    """Attempts that ended in a fault which the setting may have caused."""
    started: float = 0.0
    finished: float = 0.0
    elapsed: float = 0.0
    """The campaign's running time, in seconds, when it finished."""
    told: int = 0
    """Its place in the order of finishing, from 1."""
    memo: Any = None
    """The JSON note that its proposal carried."""

    @property
    def setting(self) -> Setting:
        """The knobs as they were in force."""
        return self.knobs | {name: value for name, value in self.applied.items() if name in self.knobs}
