"""A lab of bench PCs on Dask distributed."""

from labagent.plugins import Catalogue, hookimpl


@hookimpl
def labagent_executors() -> Catalogue:
    return {"dask": "labagent_dask.executor:stations"}
