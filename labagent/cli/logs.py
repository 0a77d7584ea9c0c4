"""Timestamped lines on stderr."""

import contextlib
import logging
import sys


class _Stderr(logging.Handler):
    """Looks stderr up for every line, so that a live display can take it over."""

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):  # a lost terminal must not get in the way of a restore
            print(self.format(record), file=sys.stderr, flush=True)


def log_to_stderr() -> None:
    handler = _Stderr(logging.INFO)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    handler.addFilter(lambda record: record.name.startswith("labagent"))
    logging.getLogger().addHandler(handler)
    logging.getLogger("labagent").setLevel(logging.INFO)
