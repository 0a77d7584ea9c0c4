"""The scheduler and a bench PC's worker: Dask's own, less their HTTP ports."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Callable
from dataclasses import asdict
from typing import Any, cast

from distributed import Scheduler, Worker, get_worker
from distributed.comm.core import connect
from distributed.core import Status
from distributed.utils import get_ip

from labagent.errors import InputError
from labagent.restore import Handover
from labagent.session import POLL_SECONDS
from labagent_dask.endpoint import Endpoint, bracketed, cause
from labagent_dask.keeper import Keeper
from labagent_dask.tenancy import Lease

CONNECT_SECONDS = 5.0
THREADS_PER_BENCH = 8  # a run, a renewal, and calls that a lost coordinator left waiting
log = logging.getLogger("labagent.dask")


class _WithoutHttp:
    """Dask opens an HTTP port, with no TLS or password, even when its dashboard is off."""

    def start_http_server(self, *arguments: Any, **options: Any) -> None:
        pass


class LabScheduler(_WithoutHttp, Scheduler):
    pass


class BenchWorker(_WithoutHttp, Worker):
    keeper: Keeper


def on_bench(lease: Lease, method: str, *arguments: Any) -> Any:
    """The one task that a coordinator submits."""
    return cast(BenchWorker, get_worker()).keeper.serve(lease, method, *arguments)


async def schedule(endpoint: Endpoint, stop: threading.Event) -> None:
    scheduler = LabScheduler(
        host=bracketed(endpoint.host), port=endpoint.port, protocol=endpoint.protocol, security=endpoint.security
    )
    try:
        await scheduler
    except RuntimeError as error:
        raise InputError(f"cannot listen at {endpoint}: {cause(error)}; give an address of this PC") from None
    print(scheduler.listen_address, flush=True)
    await _until(lambda: stop.is_set() or scheduler.status is Status.closed)
    await scheduler.close()


async def work(endpoint: Endpoint, keeper: Keeper, port: int, stop: threading.Event) -> dict[str, Handover]:
    """Serve until told to stop, through any loss of the scheduler. Returns how the benches were left."""
    serving = asyncio.create_task(_stay_joined(endpoint, keeper, port, stop))
    try:
        while not (stop.is_set() or serving.done()):
            keeper.end_lapsed()
            await asyncio.sleep(POLL_SECONDS)
    finally:
        handovers = await _let_go(keeper, "its worker was told to stop")
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(serving, CONNECT_SECONDS)
    return {lease.bench: handover for lease, handover in handovers.items()}


async def _stay_joined(endpoint: Endpoint, keeper: Keeper, port: int, stop: threading.Event) -> None:
    complaint = ""
    while not stop.is_set():
        try:
            worker = await _join(endpoint, keeper, port)
        except (OSError, RuntimeError) as error:
            if complaint != (complaint := cause(error)):
                log.warning("cannot join the scheduler at %s, and will keep trying: %s", endpoint, complaint)
            await asyncio.sleep(1.0)
            continue
        complaint = ""
        log.info("joined the scheduler at %s with bench %s", endpoint, ", ".join(keeper.benches))
        await _serve(worker, stop)


async def _join(endpoint: Endpoint, keeper: Keeper, port: int) -> BenchWorker:
    # A starting Worker retries for ever and never says why, so knock first.
    knock = connect(str(endpoint), timeout=CONNECT_SECONDS, **endpoint.security.get_connection_args("worker"))
    await (await asyncio.wait_for(knock, 2 * CONNECT_SECONDS)).close()
    worker = BenchWorker(
        str(endpoint),
        host=bracketed(get_ip(endpoint.host)),  # only the interface that leads to the scheduler
        port=port,
        security=endpoint.security,
        nthreads=THREADS_PER_BENCH * len(keeper.benches),
        memory_limit=0,
        death_timeout=4 * CONNECT_SECONDS,
        startup_information={"labagent": lambda _: keeper.advert()},
    )
    worker.keeper, keeper.accepting = keeper, True
    await worker
    return worker


async def _serve(worker: BenchWorker, stop: threading.Event) -> None:
    await _until(lambda: stop.is_set() or worker.status is not Status.running)
    why = "its worker was told to stop" if stop.is_set() else "the scheduler was lost"
    for lease, handover in (await _let_go(worker.keeper, why)).items():
        worker.log_event(lease.token, asdict(handover))  # the scheduler keeps this for the coordinator
    await worker.close()


async def _let_go(keeper: Keeper, why: str) -> dict[Lease, Handover]:
    endings = keeper.end_all(why)
    await _until(lambda: all(ending.done() for ending in endings.values()))
    return {lease: ending.result() for lease, ending in endings.items()}


async def _until(holds: Callable[[], bool]) -> None:
    while not holds():
        await asyncio.sleep(POLL_SECONDS)
