"""The coordinator's end of a tenancy: it renews the lease, and so learns when the worker is gone."""

import threading
import time
from collections.abc import Callable
from typing import Any

from labagent.errors import InputError
from labagent.session import POLL_SECONDS
from labagent_dask.lab import Lab, Owner
from labagent_dask.tenancy import Lease, Lost

LONGEST_LEASE, SHORTEST_LEASE = 10.0, 2.0
RENEWALS_PER_LEASE = 8
SLOW_SECONDS = 0.5


class Link:
    def __init__(self, lab: Lab, owner: Owner, lease: Lease) -> None:
        self.owner, self.lease, self._lab = owner, lease, lab
        self.lost = ""
        """Why it is no longer renewed."""
        self._interrupted = False
        self._woken = threading.Event()

    def claim(self, check: Callable[[], None]) -> None:
        """A coordinator that was killed holds its bench until its lease runs out, so wait that long."""
        give_up = time.monotonic() + 1.5 * LONGEST_LEASE
        while holder := self._call_briefly("claim"):
            if time.monotonic() > give_up:
                raise InputError(f"bench {self.lease.bench} is in use by {holder}; wait for it to end, or stop it")
            check()
            time.sleep(POLL_SECONDS)
        threading.Thread(target=self._renew, name=f"lease {self.lease.bench}", daemon=True).start()

    def call(self, method: str, *arguments: Any) -> Any:
        """Waits as long as the worker is alive: each device call has its own deadline there."""
        try:
            self._check()
            return self._lab.call(self.owner, self.lease, method, *arguments, check=self._check)
        except Lost as error:
            self.close(str(error))
            raise

    def interrupt(self) -> None:
        self._interrupted = True
        self._woken.set()

    def close(self, why: str = "it was closed") -> None:
        self.lost = self.lost or why
        self._woken.set()

    def _check(self) -> None:
        if self.lost:
            raise Lost(self.lost)

    def _renew(self) -> None:
        while not self.lost:
            self._woken.clear()
            try:
                self._call_briefly("renew", self._interrupted)
            except Lost as error:
                self.close(str(error))
            self._woken.wait(self.lease.seconds / RENEWALS_PER_LEASE)

    def _call_briefly(self, method: str, *arguments: Any) -> Any:
        began = time.monotonic()

        def check() -> None:
            waited = time.monotonic() - began
            if waited > SLOW_SECONDS and self.owner.address not in self._lab.workers():
                raise Lost(f"its worker on {self.owner.pc} is gone")
            if waited > self.lease.seconds:
                raise Lost(f"its worker on {self.owner.pc} did not answer for {self.lease.seconds:g} s")

        return self._lab.call(self.owner, self.lease, method, *arguments, check=check)
