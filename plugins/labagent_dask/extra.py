"""Dask is an extra, so whatever imports it comes through here first."""

import logging

from labagent.errors import InputError


def load_dask() -> None:
    try:
        import dask.config
        import distributed  # noqa: F401
    except ImportError:
        raise InputError("a lab of bench PCs needs Dask; in labagent's clone, run: pip install '.[dask]'") from None
    dask.config.set({"distributed.worker.profile.enabled": False})  # its sampling would jolt the drivers' timing
    for name in ("distributed", "distributed.client", "distributed.gc", "tornado.application"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # each loss is reported once, in the bench's terms
