"""A bench on another PC, with the calls of a `Bench`. Losing its worker is a bench fault like any lost link."""

import contextlib
import logging
import time
import uuid
from dataclasses import replace

from labagent.bench import Findings, Job, Outcome
from labagent.clock import Clock
from labagent.errors import BenchFault, InputError, Interrupted
from labagent.restore import Handover
from labagent_dask.lab import Lab, NoScheduler, NoWorker
from labagent_dask.link import LONGEST_LEASE, SHORTEST_LEASE, Link
from labagent_dask.tenancy import Campaign, Lease, Lost

RETRY_SECONDS = 0.5
log = logging.getLogger("labagent.dask")


class RemoteBench:
    def __init__(self, lab: Lab, name: str, campaign: Campaign, patience: float) -> None:
        self.name, self._lab, self._campaign, self._patience = name, lab, campaign, patience
        self._lease_seconds = min(max(patience, SHORTEST_LEASE), LONGEST_LEASE)
        self._clock = Clock()
        self._link: Link | None = None
        self._found: Findings | None = None
        self._is_open = False
        lab.in_use.add(name)

    def open(self) -> Findings:
        """After a power cut the PCs come up in any order, so the scheduler and a worker are waited for."""
        give_up, complaint = time.monotonic() + self._patience, ""
        while True:
            try:
                self._found = self._open()
                return self._found
            except (NoScheduler, NoWorker) as error:
                if time.monotonic() > give_up:
                    raise Lost(f"{error}. If its worker was killed, its devices may not be back") from None
                if not complaint:
                    log.warning("waiting up to %g s: %s", self._patience, complaint := str(error))
            self._clock.sleep(RETRY_SECONDS)

    def measure(self, job: Job) -> Outcome:
        began = time.monotonic()
        try:
            if not self._is_open:
                self._clock.sleep(job.back_off or 0.0)
                self._reopen()
                job = replace(job, back_off=None)
            assert self._link
            outcome: Outcome = self._link.call("measure", job)
            return outcome
        except BenchFault as fault:
            self._is_open = False
            return Outcome("fault", why=str(fault), seconds=time.monotonic() - began)

    def interrupt(self) -> None:
        self._clock.raise_alarm(Interrupted("interrupted"))
        if self._link:
            self._link.interrupt()

    def close(self) -> Handover:
        """A missing worker may yet come back, so it is looked for as long as other benches run, and a little longer."""
        self._lab.in_use.discard(self.name)
        if not self._link:
            return Handover()
        give_up, warned = time.monotonic() + self._lease_seconds, False
        while True:
            try:
                return self._close(self._link)
            except (Lost, InputError) as error:
                doubt = (
                    f"{error}, so its devices may not be back; "
                    f"on {self._link.owner.pc}, start the worker again or run `labagent restore`"
                )
            if not self._lab.in_use and time.monotonic() > give_up:
                return Handover([doubt])
            if self._lab.in_use and not warned:
                log.warning("bench %s: %s", self.name, doubt)
                warned = True
            time.sleep(RETRY_SECONDS)

    def _open(self) -> Findings:
        link = self._claim()
        if self._clock.alarm:
            link.interrupt()
        found: Findings = link.call("open", self._campaign)
        self._is_open = True
        return found

    def _reopen(self) -> None:
        """Opening finishes the restore from the worker's ledger, so tuned values are never taken for stock."""
        assert self._found
        try:
            found = self._open()
        except InputError as error:  # another campaign took it meanwhile, which is no reason to stop the rest
            raise BenchFault(str(error)) from None
        for name, device in found.devices.items():
            now, was = device.identity, self._found.devices[name].identity
            if (now.id, now.build, now.part) != (was.id, was.build, was.part):
                raise BenchFault(f"{name}: {now.id} {now.build} answers in place of {was.id} {was.build}")
        log.info("bench %s is back", self.name)

    def _claim(self) -> Link:
        owner = self._lab.owner(self.name, self._link.owner if self._link else None)
        link = Link(self._lab, owner, Lease(self.name, self._lab.holder, uuid.uuid4().hex, self._lease_seconds))
        link.claim(lambda: self._clock.sleep(0))
        if self._link:
            self._link.close()
        self._link = link
        return link

    def _close(self, link: Link) -> Handover:
        self._clock.winding_down = True
        if link.lost:
            if farewell := self._lab.farewell(link.lease):
                return farewell
            link = self._claim()
        with contextlib.closing(link):
            handover: Handover = link.call("close")
        return handover
