"""The benches of one PC, and who holds each."""

import socket
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from importlib import metadata
from pathlib import Path
from typing import Any

from labagent.errors import LabagentError
from labagent.home import home
from labagent.restore import Handover
from labagent_dask.tenancy import Lease, Lost, Tenancy


class Keeper:
    def __init__(self, benches: Sequence[str], files: Path | None) -> None:
        self.benches, self._files = list(benches), files
        self.accepting = True
        self._tenancies: dict[str, Tenancy] = {}
        self._guard = threading.Lock()

    def advert(self) -> dict[str, Any]:
        """What the scheduler tells coordinators of this worker."""
        return {
            "benches": self.benches,
            "pc": socket.gethostname(),
            "ledger": str(home("ledger").resolve()),
            "version": metadata.version("labagent"),
        }

    def claim(self, lease: Lease) -> str | None:
        """Begin a tenancy, or say who is in the way."""
        with self._guard:
            if not self.accepting:
                raise Lost("its worker is stopping")
            held = self._tenancies.get(lease.bench)
            if held and held.lease == lease:
                return None
            if held and held.lease.holder == lease.holder:
                held.end("its coordinator opens it anew")
            if held and not held.ending:
                return held.lease.holder
            self._tenancies[lease.bench] = Tenancy(lease, self._files, before=held)
            return None

    def serve(self, lease: Lease, method: str, *arguments: Any) -> Any:
        """Call `claim`, or a method of the lease's tenancy. An error is an answer too, which Dask must not retry."""
        try:
            if method == "claim":
                return self.claim(lease)
            held = self._tenancies.get(lease.bench)
            if not held or held.lease != lease:
                raise Lost("its worker was restarted, or has let go of it")
            return getattr(held, method)(*arguments)
        except LabagentError as error:
            return error

    def end_lapsed(self) -> None:
        with self._guard:
            for held in self._tenancies.values():
                if time.monotonic() > held.expires:
                    held.end(f"its coordinator was silent for {held.lease.seconds:g} s")

    def end_all(self, why: str) -> dict[Lease, Future[Handover]]:
        with self._guard:
            self.accepting = False
            return {held.lease: held.end(why) for held in self._tenancies.values()}
