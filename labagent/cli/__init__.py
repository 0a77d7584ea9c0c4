"""The command line. Results go to stdout, progress and logs to stderr, and nothing ever prompts.

Commands import what they need when they run, so that help is quick.
"""

import contextlib
import io
import signal
import sys

import typer

from labagent.cli import benches, folders, law, starting, surrogates
from labagent.cli.logs import log_to_stderr
from labagent.errors import LabagentError

app = typer.Typer(
    help="Tune phones, boards and instruments in few hardware runs, and put them back as they were.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    starting.demo,
    starting.init,
    benches.check,
    benches.run,
    benches.verify,
    folders.status,
    folders.stop,
    folders.report,
    folders.export,
    benches.restore,
    starting.sample,
    surrogates.surrogates,
):
    app.command()(command)
app.add_typer(law.app, name="law")


@app.callback(invoke_without_command=True)
def _options(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    if version:
        from importlib import metadata

        print(metadata.version("labagent"))
        raise typer.Exit


def main(commands: typer.Typer = app, name: str = "labagent") -> None:
    log_to_stderr()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe cannot take every name
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        commands(prog_name=name)
    except (LabagentError, OSError) as error:
        exit_code = error.exit_code if isinstance(error, LabagentError) else 1
        with contextlib.suppress(OSError):
            print(f"{name}: {error}", file=sys.stderr, flush=True)
        sys.exit(exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
