"""`labagent-dask`: the commands that keep a lab running."""

import asyncio
import contextlib
import threading
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from labagent.cli.program import launch, new_app
from labagent.errors import RestoreFailed
from labagent_dask.endpoint import Endpoint
from labagent_dask.extra import load_dask

Address = Annotated[
    str, typer.Argument(metavar="ADDRESS", help="The scheduler's: tls://HOST:8786, or tcp://127.0.0.1:8786.")
]
app = new_app("Join bench PCs into one lab, for `labagent run FILE --scheduler ADDRESS`.")


@app.command()
def scheduler(address: Address) -> None:
    """Run the lab's scheduler, listening at ADDRESS alone. It prints the address once it is ready."""
    load_dask()
    from labagent.session import on_signals
    from labagent_dask.servers import schedule

    endpoint, stop = Endpoint.at(address, "scheduler"), threading.Event()
    with on_signals(stop.set):
        asyncio.run(schedule(endpoint, stop))


@app.command()
def worker(
    address: Address,
    bench: Annotated[list[str], typer.Option(metavar="NAME", help="A bench on this PC; give it once for each.")],
    files: Annotated[
        Path | None,
        typer.Option(metavar="DIR", exists=True, file_okay=False, help="Where a campaign's relative paths start."),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For the scheduler to call back; by default, any.")] = 0,
) -> None:
    """Serve this PC's benches, to one campaign after another, until it is stopped."""
    load_dask()
    from wakepy import keep

    from labagent.home import home
    from labagent.lock import Lock
    from labagent.session import on_signals
    from labagent_dask.keeper import Keeper
    from labagent_dask.servers import work
    from labagent_dask.tenancy import put_back_leftovers, report

    endpoint, stop = Endpoint.at(address, "worker"), threading.Event()
    keeper = Keeper(list(dict.fromkeys(bench)), files.resolve() if files else None)
    with contextlib.ExitStack() as stack:
        for name in keeper.benches:
            lock = Lock(home("locks") / f"bench-{quote(name, safe='')}.lock", f"bench {name}", "as its worker")
            stack.callback(lock.release)
        stack.enter_context(on_signals(stop.set))
        stack.enter_context(keep.running(on_fail="pass"))
        left = {name: put_back_leftovers(name) for name in keeper.benches}
        for name, handover in left.items():
            report(name, handover)
        left |= asyncio.run(work(endpoint, keeper, port, stop))
    if problems := [f"bench {name}: {line}" for name, handover in left.items() for line in handover.problems]:
        raise RestoreFailed(problems)


def main() -> None:
    launch(app, "labagent-dask")
