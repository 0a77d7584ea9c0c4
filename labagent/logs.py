"""Timestamped lines, on stderr and in a campaign's log. Only labagent's own: other libraries may log secrets."""

import contextlib
import logging
import sys
from collections.abc import Iterator
from pathlib import Path


class _Stderr(logging.Handler):
    """Looks stderr up for every line, so that a live display can take it over."""

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):  # a lost terminal must not get in the way of a restore
            print(self.format(record), file=sys.stderr, flush=True)


class _LogFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk is reported once, by the journal."""


def log_to_stderr() -> None:
    _attach(_Stderr(logging.INFO), logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))


@contextlib.contextmanager
def logging_to(path: Path) -> Iterator[None]:
    handler = _LogFile(path, encoding="utf-8")
    handler.setLevel(logging.DEBUG)
    _attach(handler, logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
        with contextlib.suppress(OSError):
            handler.close()


def _attach(handler: logging.Handler, formatter: logging.Formatter) -> None:
    handler.setFormatter(formatter)
    handler.addFilter(lambda record: record.name.startswith("labagent"))
    logging.getLogger().addHandler(handler)
    logging.getLogger("labagent").setLevel(handler.level)
