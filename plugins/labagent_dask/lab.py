"""The coordinator's connection to the scheduler, made again whenever it is lost."""

import contextlib
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from distributed import Client, KilledWorker
from distributed.client import ClosedClientError
from distributed.comm.core import FatalCommClosedError

from labagent.errors import InputError, LabagentError
from labagent.restore import Handover
from labagent.schema import rebuild
from labagent.session import POLL_SECONDS
from labagent_dask.endpoint import KEY_VARIABLE, Endpoint, cause
from labagent_dask.servers import CONNECT_SECONDS, on_bench
from labagent_dask.tenancy import Lease, Lost


class NoScheduler(Lost):
    """Nothing at its address takes the connection."""


class NoWorker(Lost):
    """The scheduler answers, but knows no worker for the bench."""


@dataclass(frozen=True)
class Owner:
    """The worker that owns a bench."""

    address: str
    pc: str
    ledger: str

    @property
    def place(self) -> tuple[str, str]:
        """Where the original values of its devices are kept. A restart changes only its address."""
        return self.pc, self.ledger


class Lab:
    def __init__(self, endpoint: Endpoint) -> None:
        self.holder = f"process {os.getpid()} on {socket.gethostname()} ({uuid.uuid4().hex[:6]})"
        self.in_use: set[str] = set()
        """The benches that the campaign has not closed yet."""
        self._endpoint = endpoint
        self._client: Client | None = None
        self._guard = threading.Lock()
        self._failed_at, self._failure = 0.0, OSError()

    def workers(self) -> dict[str, dict[str, Any]]:
        """What the scheduler knows of each, by address."""
        return dict(self._ask("identity", n_workers=-1)["workers"])

    def owner(self, bench: str, before: Owner | None) -> Owner:
        """Once a bench has been used, only a worker with the same ledger can go on with it."""
        workers = self.workers().items()
        adverts = {
            address: facts["labagent"]
            for address, facts in sorted(workers, key=lambda item: item[1]["last_seen"])  # the dead linger a while
            if "labagent" in facts
        }
        owners = [Owner(at, each["pc"], each["ledger"]) for at, each in adverts.items() if bench in each["benches"]]
        owners = [owner for owner in owners if not before or owner.place == before.place]
        if not owners and before:
            raise NoWorker(f"its worker on {before.pc} is gone")
        if not owners:
            others = ", ".join(sorted(name for each in adverts.values() for name in each["benches"])) or "none"
            raise NoWorker(
                f"no worker owns bench {bench} (they own: {others}); "
                f"on its PC, run `labagent-dask worker {self._endpoint} --bench {bench}`"
            )
        if len({owner.place for owner in owners}) > 1:
            raise InputError(f"bench {bench} has workers on {' and '.join(each.pc for each in owners)}; stop one")
        owner, ours = owners[-1], metadata.version("labagent")
        if (theirs := adverts[owner.address]["version"]) != ours:
            raise InputError(f"{owner.pc} has labagent {theirs}, and this PC {ours}; install the same on both")
        return owner

    def call(self, owner: Owner, lease: Lease, method: str, *arguments: Any, check: Callable[[], None]) -> Any:
        """Run a task on that worker alone. Dask would wait for a dead one for ever, so `check` says when to give up."""
        try:
            client = self._connected()
            task = client.submit(on_bench, lease, method, *arguments, workers=[owner.address], pure=False)
            done = threading.Event()
            task.add_done_callback(lambda _: done.set())
            try:
                while not done.wait(POLL_SECONDS):
                    check()
                answer = task.result(timeout=lease.seconds)
            finally:
                task.release()
        except (OSError, CancelledError, KilledWorker, ClosedClientError) as error:
            raise Lost(f"the link to its worker on {owner.pc} was lost") from error
        if isinstance(answer, LabagentError):
            raise answer
        return answer

    def farewell(self, lease: Lease) -> Handover | None:
        """How a worker that was stopped in good order left the bench."""
        events = self._ask("events", topic=lease.token)
        return rebuild(Handover, events[-1][1]) if events else None

    def close(self) -> None:
        if self._client:
            with contextlib.suppress(OSError):
                self._client.close(timeout=CONNECT_SECONDS)

    def _ask(self, question: str, **arguments: Any) -> Any:
        client = self._connected()
        try:
            if scheduler := client.scheduler:
                return client.sync(getattr(scheduler, question), callback_timeout=CONNECT_SECONDS, **arguments)
        except (OSError, RuntimeError, CancelledError):
            pass
        raise Lost(f"the scheduler at {self._endpoint} does not answer")

    def _connected(self) -> Client:
        """One failed try answers for all the benches that were waiting on it."""
        asked_at = time.monotonic()
        with self._guard:
            if self._client and self._client.status == "running":
                return self._client
            if self._failed_at < asked_at:
                self.close()
                try:
                    self._client = Client(
                        str(self._endpoint),
                        security=self._endpoint.security,
                        timeout=CONNECT_SECONDS,
                        set_as_default=False,
                        direct_to_workers=False,
                    )
                    return self._client
                except OSError as error:
                    self._failed_at, self._failure = time.monotonic(), error
            problem = f"cannot reach the scheduler at {self._endpoint}: {cause(self._failure)}"
            if isinstance(self._failure, FatalCommClosedError):  # a refused certificate, which no wait will mend
                raise Lost(f"{problem}; give every PC the same key file in {KEY_VARIABLE}")
            raise NoScheduler(f"{problem}; on its PC, run `labagent-dask scheduler {self._endpoint}`")
