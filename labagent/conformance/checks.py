"""The driver's contract, one check for each clause."""

import contextlib
import json
import math
import threading
import time
from collections.abc import Callable
from typing import Any

from labagent.conformance.trial import Trial, Violation, expect
from labagent.driver import own
from labagent.errors import InputError, Interrupted, LabagentError
from labagent.knob import is_number

Check = Callable[[Trial], None]
CHECKS: dict[str, Check] = {}


def _agree(one: Any, other: Any) -> bool:
    return math.isclose(one, other, rel_tol=1e-6) if is_number(one) and is_number(other) else one == other


def _check(function: Check) -> Check:
    CHECKS[function.__name__] = function
    return function


@_check
def unknown_keys_are_refused(trial: Trial) -> None:
    keys = {field.alias or name for name, field in trial.driver.Config.model_fields.items()}
    for key in trial.driver.address_keys:
        expect(key in keys, f"address_keys names '{key}', which is no key of its Config")
    with contextlib.suppress(InputError):
        trial.build(no_such_key=1)
        raise Violation("its Config accepts the key 'no_such_key'")


@_check
def identity_is_stable(trial: Trial) -> None:
    first = trial.identity
    expect(first.id or not trial.found, "it has state to restore, but no id to file that under")
    trial.tune()
    trial.crash()
    before, after = ((identity.id, identity.build, identity.part) for identity in (first, trial.identity))
    expect(before == after, f"it was {before}, and is {after} when opened again")


@_check
def snapshot_is_json(trial: Trial) -> None:
    expect(isinstance(trial.found, dict), f"the snapshot is not a dict: {trial.found!r}")
    stored = json.loads(json.dumps(trial.found, allow_nan=False))
    expect(stored == trial.found, f"{trial.found!r} comes back from the ledger as {stored!r}")


@_check
def looking_writes_nothing(trial: Trial) -> None:
    """The constructor, open, snapshot, describe and close, on a device as found and on a tuned one."""
    expect(trial.observe() == trial.untouched, "open or snapshot changed the device")
    expect(trial.driver.snapshot() == trial.found, "two snapshots in a row differ")
    run, _ = trial.tune()
    tuned = trial.state()
    trial.crash()
    trial.driver.describe(run)
    now = trial.state()
    expect(now == tuned, f"close, open or describe changed the device from {tuned!r} to {now!r}")


@_check
def apply_reads_back(trial: Trial) -> None:
    trial.tune()
    for name in trial.asked:
        expect(name in trial.applied, f"apply did not return '{name}'")
    stock, now = trial.stock(trial.found), trial.stock(trial.driver.snapshot())
    # A write-only register always gives its declared stock.
    readable = {name for name in now if now[name] != trial.problem.declared_stock.get(name)}
    for name in sorted(readable & trial.applied.keys()):
        said = trial.applied[name]
        expect(_agree(said, now[name]), f"apply said {name} = {said!r}, but the device has {now[name]!r}")
    moved = [name for name in stock.keys() & trial.asked.keys() if stock[name] != trial.asked[name]]
    expect(not moved or any(trial.applied[name] != stock[name] for name in moved), "apply changed nothing")


@_check
def omitted_knobs_go_to_stock(trial: Trial) -> None:
    run, _ = trial.tune()
    trial.driver.apply(own(run.conditions, trial.driver))
    stock, now = (trial.driver.stock(snapshot) for snapshot in (trial.found, trial.driver.snapshot()))
    if stock and now:
        stock, now = ({name: each[name] for name in run.knobs if name in each} for each in (stock, now))
    expect(now == stock, f"stock is {stock!r}, but applying no knobs leaves {now!r}")


@_check
def metrics_are_finite_and_declared(trial: Trial) -> None:
    read: set[str] = set()
    for case in range(len(trial.problem.cases)):
        _, metrics = trial.tune(case)
        for name, reading in metrics.items():
            expect(is_number(reading) and math.isfinite(reading), f"it read {name} = {reading!r}")
        read |= metrics.keys()
    declared = trial.driver.reads()
    undeclared = set() if declared is None else read - set(declared)
    expect(not undeclared, f"reads() does not list {sorted(undeclared)}")
    promised = trial.problem.goal_metrics & set(trial.problem.goal_metrics if declared is None else declared)
    expect(promised <= read, f"no case read {sorted(promised - read)}")


@_check
def restore_puts_back(trial: Trial) -> None:
    trial.tune()
    trial.expect_put_back()


@_check
def restore_works_after_a_crash(trial: Trial) -> None:
    trial.tune()
    trial.crash()
    trial.expect_put_back()


@_check
def runs_go_on_after_a_reconnect(trial: Trial) -> None:
    trial.tune()
    trial.driver.close()
    trial.driver.open()
    trial.driver.recover()
    trial.tune()
    trial.expect_put_back()


@_check
def phases_can_be_repeated(trial: Trial) -> None:
    trial.build().close()
    trial.driver.prepare(trial.found)
    trial.tune()
    trial.driver.tick()
    trial.expect_put_back()
    once = trial.state()
    trial.put_back()
    twice = trial.state()
    expect(twice == once, f"a second restore and safe changed the device from {once!r} to {twice!r}")
    trial.driver.close()
    trial.crash()


@_check
def an_emergency_stop_still_restores(trial: Trial) -> None:
    trial.tune()
    trial.driver.context.clock.winding_down = True
    trial.driver.safe(trial.found, True)
    trial.put_back()
    stock, now = trial.stock(trial.found), trial.stock(trial.driver.snapshot())
    expect(now == stock, f"stock is {stock!r}, but it is left as {now!r}")


@_check
def an_alarm_ends_a_wait(trial: Trial) -> None:
    """It takes a workload of a second or more to show a driver that sleeps through the alarm."""
    run, _ = trial.tune()
    clock, alarm = trial.driver.context.clock, Interrupted("the conformance check's alarm")
    trial.driver.start()
    timer = threading.Timer(0.05, clock.raise_alarm, [alarm])
    started = time.monotonic()
    timer.start()
    try:
        trial.driver.work(run)
        expect(time.monotonic() - started < 1, "work went on after the alarm; wait with self.wait")
    except LabagentError as error:
        expect(error is alarm, f"work turned the alarm into {error!r}")
    finally:
        timer.join()
        clock.winding_down = True
        trial.driver.stop()
    trial.expect_put_back()
