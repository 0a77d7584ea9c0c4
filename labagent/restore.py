"""Putting devices back: at the end of a campaign, and after a crash."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from typing import Any

from labagent import ledger
from labagent.errors import LabagentError
from labagent.slot import Slot

RETRY_PAUSES = (0.0, 1.0, 4.0)
HEAD_START_SECONDS = 0.2


@dataclass
class Handover:
    """How the devices were left."""

    problems: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    """What drivers tell the user, such as that a part is safe to remove. None are kept if anything went wrong."""


def put_back(slots: Sequence[Slot], emergency: bool = False) -> Handover:
    """Restore knobs while still powered, then make safe; both in reverse order, and past any failure."""
    slots = [slot for slot in reversed(slots) if slot.claimed]
    problems: dict[Slot, list[str]] = {slot: [] for slot in slots}
    for slot in cut_power(slots) if emergency else ():
        _insist(slot, [], slot.driver.safe, slot.snapshot, True)
    for slot in slots:
        _insist(slot, problems[slot], slot.driver.restore, slot.snapshot)
    lines = [_insist(slot, problems[slot], slot.driver.safe, slot.snapshot, False) for slot in slots]
    for slot in slots:
        slot.claimed = bool(problems[slot])
        if slot.entry and problems[slot]:
            problems[slot].append(f"{slot.name}: its original values are kept in {slot.entry.path}")
        elif slot.entry:
            slot.entry.clear()
    failures = list(dict.fromkeys(itertools.chain(*problems.values())))
    return Handover(failures, [] if failures else list(filter(None, lines)))


def cut_power(slots: Sequence[Slot]) -> list[Slot]:
    """In the order given, but a device that is busy or silent does not hold up the next. Returns those that failed."""
    cuts = {}
    with ThreadPoolExecutor(len(slots) or 1) as pool:
        for slot in slots:
            cuts[slot] = pool.submit(_try_once, slot, slot.driver.safe, slot.snapshot, True)
            wait([cuts[slot]], HEAD_START_SECONDS)
    return [slot for slot, cut in cuts.items() if not cut.result()]


def finish_restores(entries: Sequence[ledger.Entry]) -> Handover:
    """Put back, bench by bench, the devices that crashed campaigns left changed."""
    handover = Handover()
    for _, of_bench in itertools.groupby(entries, lambda entry: (entry.base, entry.file, entry.bench)):
        slots: list[Slot] = []
        try:
            for entry in of_bench:
                slots.append(slot := Slot.left_by(entry, slots[0].driver.context if slots else None))
                slot.lock()
                slot.claimed = entry.path.exists()  # its campaign may have ended a moment ago
            for slot in slots:
                slot.driver.context.clock.simulated = all(each.driver.simulated for each in slots)
                slot.driver.context.clock.winding_down = True
                with contextlib.suppress(LabagentError):
                    slot.open()
                if not slot.is_open and slot.driver.needs_power:
                    for supply in slots[: slots.index(slot)]:
                        _try_once(supply, supply.driver.prepare, supply.snapshot)
            done = put_back(slots)
            handover = Handover(handover.problems + done.problems, handover.lines + done.lines)
        finally:
            for slot in reversed(slots):
                slot.close()
                slot.unlock()
    return handover


def _try_once(slot: Slot, phase: Callable[..., Any], *arguments: Any) -> bool:
    if slot.is_open:
        with contextlib.suppress(LabagentError):
            slot.call(phase, *arguments)
            return True
    return False


def _insist(slot: Slot, problems: list[str], phase: Callable[..., str | None], *arguments: Any) -> str | None:
    """Reconnect between tries. A device that is not open is never written to: another may answer at its address."""
    for pause in (None, *RETRY_PAUSES):
        try:
            if pause is not None or not slot.is_open:
                slot.close()
                slot.driver.context.clock.sleep(pause or 0.0)
                slot.open()
            return slot.call(phase, *arguments)
        except LabagentError as error:
            problem = str(error)
    problems.append(problem)
    return None
