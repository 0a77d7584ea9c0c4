"""What every command line of labagent has in common: its settings, its signals and its exit codes."""

import contextlib
import gc
import io
import signal
import sys

import typer

from labagent.errors import Interrupted, LabagentError, RestoreFailed
from labagent.logs import log_to_stderr


class _Signalled(KeyboardInterrupt):
    """Once a plain KeyboardInterrupt has left an `exec`, as in an import that defines a dataclass, Python ends by
    SIGINT whatever the exit code. A subclass escapes that.
    """


def new_app(description: str) -> typer.Typer:
    return typer.Typer(
        help=description,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    )


def launch(app: typer.Typer, name: str) -> None:
    signalled = False

    def interrupt(*_: object) -> None:
        nonlocal signalled
        signalled = True
        raise _Signalled

    try:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, interrupt)
        gc.set_threshold(50_000)  # imports and long journals make many objects, and next to no garbage
        log_to_stderr()
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe cannot take every name
        app(prog_name=name)
    except (Exception, KeyboardInterrupt) as error:
        if signalled and not isinstance(error, RestoreFailed):  # an import may turn it into an error of its own
            sys.exit(Interrupted.exit_code)
        if not isinstance(error, LabagentError | OSError):
            raise
        with contextlib.suppress(OSError):
            print(f"{name}: {error}", file=sys.stderr, flush=True)
        sys.exit(error.exit_code if isinstance(error, LabagentError) else 1)
