"""What a driver implements. The bench calls each phase on every device, in file order, before the next.

    open, snapshot, prepare                          once; nothing is written before prepare
    ready, apply, start, work, stop, read            every run
    close, open, recover, prepare                    after a BenchFault, on every device
    restore, safe, close                             every way out, in reverse order

Drivers never retry a run and never sleep by themselves. They raise BenchFault (take the run again),
BadSetting (record and avoid), Unsafe (stop everything) or InputError (the user must act). Every call
has a deadline, which the transport enforces. No two calls on one driver overlap.
"""

import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from labagent.clock import Clock
from labagent.problem import Problem
from labagent.run import DEFAULT_BENCH, Metrics, Run
from labagent.schema import Table
from labagent.space import Setting

TICK_SECONDS = 0.1
Snapshot = dict[str, Any]
ConfigT = TypeVar("ConfigT", bound=Table)


@dataclass(frozen=True)
class Identity:
    id: str | None
    """Names this very device, whatever its address; it keys the lock and the restore ledger.
    None for a device that holds no state and that any number of campaigns may share."""
    build: str = ""
    """Its OS or firmware. A campaign does not resume on another build."""
    part: str | None = None
    details: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Device:
    """A device as a bench found it."""

    driver: str
    identity: Identity
    bindings: dict[str, Any]
    """Its table, less the keys that may change when a campaign resumes."""
    snapshot: Snapshot


@dataclass(frozen=True)
class Pause:
    """The device is not ready for a run: ask again after `seconds`."""

    seconds: float
    why: str


@dataclass(frozen=True)
class Context:
    """A device's surroundings."""

    name: str
    problem: Problem
    """Relative paths start at `problem.base`."""
    clock: Clock = field(default_factory=Clock)
    bench: str = DEFAULT_BENCH
    part: str | None = None
    """The part that the user named."""
    folder: Path | None = None
    """The campaign folder, for transcripts. It exists by the time of `open`."""
    live: set[str] = field(default_factory=set)
    """The outputs that are on, kept up by the drivers of one bench together."""


class Driver(Generic[ConfigT]):
    """Every phase does nothing by default. The constructor only validates: it touches no device."""

    Config: ClassVar[type[Table]] = Table
    """The device's table in the campaign file, less its `driver` key."""
    address_keys: ClassVar[Collection[str]] = ()
    """Keys that may change when a campaign resumes: where the device is, and how long to wait for it."""
    takes_rest: ClassVar[bool] = False
    """Whether it takes every knob and condition that no other device binds."""

    def __init__(self, config: ConfigT, context: Context) -> None:
        self.config = config
        self.context = context
        self.simulated = False
        self.needs_power = False
        """True if it can be opened only after the devices before it have been prepared."""

    def inlined(self) -> dict[str, Any]:
        """Keys to replace in its table in the ledger, so that a restore needs no file that may be gone by then."""
        return {}

    def sets(self) -> Collection[str]:
        """The knobs and conditions that it binds."""
        return ()

    def reads(self) -> Collection[str] | None:
        """The metrics that it may read; None if that is known only by reading."""
        return ()

    def bind(self, names: Collection[str]) -> None:
        """Learn which knobs and conditions are its own. Raises InputError for one that it cannot take."""
        self.names = list(names)

    def describe(self, run: Run) -> list[str]:
        """What `prepare`, this run and `safe` would send, without touching the device."""
        return []

    def open(self) -> Identity:
        """Connect, writing nothing."""
        return Identity(None)

    def snapshot(self) -> Snapshot:
        """Everything that labagent may change, as found, in JSON. It is on disk before any write."""
        return {}

    def stock(self, snapshot: Snapshot) -> Setting | None:
        """The knobs' values as found, leaving out those that it cannot tell.

        None says that the device has a stock behaviour which is no setting of its knobs, such as a built-in
        governor in place of a learned policy.
        """
        return {}

    def prepare(self, snapshot: Snapshot) -> None:
        """Power up and take control. Called again after every fault, so it must be safe to repeat."""

    def recover(self) -> None:
        """Try to bring the device back after a fault."""

    def ready(self) -> Pause | None:
        return None

    def apply(self, values: Setting) -> Setting:
        """Write its knobs and conditions, and return them as read back. A knob left out goes back to stock."""
        return values

    def start(self) -> None:
        """Arm meters."""

    def work(self, run: Run) -> None:
        """The workload."""

    def stop(self) -> None:
        """Always follows `start`, in reverse order, even after an error."""

    def read(self) -> Metrics:
        """The run's metrics, after checking that the knobs still hold."""
        return {}

    def tick(self) -> None:
        """Guards, sampling and watchdogs: called every TICK_SECONDS between `prepare` and `restore`.

        It comes from another thread while the driver is idle, also during another device's `work`.
        """

    def restore(self, snapshot: Snapshot) -> None:
        """Put the knobs back and undo side effects, past any failure. Raise unless read-back agrees.

        After a crash it follows `open` directly, in a new process.
        """

    def safe(self, snapshot: Snapshot, emergency: bool) -> str | None:
        """Power down, past any failure. Raise unless read-back agrees. May return a line for the user.

        An emergency adds a call before `restore`, in which outputs go straight off and nothing is waited for.
        """
        return None

    def close(self) -> None:
        """Drop the connection. Safe to call twice, and after a failed `open`."""

    def wait(self, seconds: float) -> None:
        """Sleep inside a phase, still ticking. Raises as soon as the campaign is stopped or a guard trips."""
        clock = self.context.clock
        end = time.monotonic() + seconds  # naps overrun and ticks take time, so they are not added up
        while True:
            clock.sleep(seconds if clock.simulated else min(seconds, TICK_SECONDS))
            if clock.simulated or (seconds := end - time.monotonic()) <= 0:
                return
            if not clock.winding_down:
                self.tick()


def own(values: Mapping[str, Any], driver: Driver[Any]) -> Setting:
    """The part of `values` that is bound to `driver`."""
    return {name: values[name] for name in driver.names if name in values}
