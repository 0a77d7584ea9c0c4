"""The command line. Results go to stdout, progress and logs to stderr, and nothing ever prompts.

Commands import what they need when they run, so that help is quick.
"""

import typer

from labagent.cli import benches, folders, law, starting, surrogates
from labagent.cli.program import launch, new_app

app = new_app("Tune phones, boards and instruments in few hardware runs, and put them back as they were.")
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


def main() -> None:
    launch(app, "labagent")
