"""The coordinator's entry: a station for each bench of the campaign, wherever its worker is."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from labagent.problem import Problem
from labagent.station import LocalStation, Station, bench_names
from labagent_dask.endpoint import Endpoint
from labagent_dask.extra import load_dask
from labagent_dask.tenancy import Campaign


@contextlib.contextmanager
def stations(problem: Problem, address: str, part: str | None, folder: Path | None) -> Iterator[list[Station]]:
    load_dask()
    from labagent_dask.lab import Lab
    from labagent_dask.remote import RemoteBench

    campaign = Campaign.of(problem, part, folder)
    with contextlib.closing(Lab(Endpoint.at(address, "client"))) as lab:
        yield [LocalStation(RemoteBench(lab, name, campaign, problem.patience)) for name in bench_names(problem, part)]
