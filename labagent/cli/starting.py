"""The commands that give a new user something to start from."""

import contextlib
import runpy
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from labagent.cli import benches
from labagent.errors import InputError


def demo(
    example: Annotated[str, typer.Argument(help="An example that needs no hardware.")] = "phone",
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The campaign folder; by default EXAMPLE-demo.campaign."),
    ] = None,
) -> None:
    """Run a whole simulated campaign, through to the report."""
    from labagent import plugins
    from labagent.problem import Problem

    source: Path = plugins.find("example", example)
    server, devices = source.with_suffix("") / "server.py", Problem.load(source).devices.values()
    if not server.exists() and not all(plugins.find("driver", table["driver"]).takes_rest for table in devices):
        raise InputError(f"the example '{example}' needs a bench; start from `labagent init {example}`")
    folder = out or Path(f"{example}-demo.campaign")
    with runpy.run_path(str(server))["serving"]() if server.exists() else contextlib.nullcontext():
        if not (folder / source.name).exists():
            _copy_example(source, folder / source.name)
        benches.run(folder / source.name, folder)


def init(
    example: Annotated[str | None, typer.Argument(help="An example's name; with --adb, the phone's serial.")] = None,
    adb: Annotated[
        bool, typer.Option("--adb", help="Inspect an Android phone, read-only, and write a file for it.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="By default EXAMPLE.toml, or phone.toml.")] = None,
) -> None:
    """Write a commented campaign file to start from."""
    from labagent import plugins

    if not adb and not example:
        raise InputError(f"name an example ({', '.join(sorted(plugins.catalogue('example')))}), or pass --adb")
    file = out or Path("phone.toml" if adb else f"{example}.toml")
    if file.exists():
        raise InputError(f"{file}: exists already; move it, or choose another name with --out")
    if adb:
        file.write_text(plugins.find("inspector", "adb")(example), encoding="utf-8")
    else:
        _copy_example(plugins.find("example", str(example)), file)
    print(f"wrote {file}; next: labagent check {file}")


def sample(
    name: Annotated[str, typer.Argument(help="The simulated device, such as chip.")],
    rows: Annotated[int, typer.Option(min=1, max=20_000_000, help="In all, spread over the parts.")] = 18_000,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A CSV or Parquet file; by default, CSV to stdout.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Write a simulated data set to try surrogates and laws on."""
    from labagent import plugins

    if out and out.exists():
        raise InputError(f"{out}: exists already; move it, or choose another name with --out")
    table = plugins.find("sample", name)(rows, seed)
    if out and out.suffix.lower() == ".parquet":
        table.to_parquet(out, index=False)
    else:
        table.round(6).to_csv(out or sys.stdout, index=False, lineterminator="\n")


def _copy_example(source: Path, file: Path) -> None:
    extras = source.with_suffix("")
    if extras.is_dir() and (file.parent / extras.name).exists():
        raise InputError(
            f"{file.parent / extras.name}: exists already, and the example has a folder of that name; move it"
        )
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if extras.is_dir():
            shutil.copytree(extras, file.parent / extras.name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copyfile(source, file)
    except OSError as error:
        raise InputError(f"{file}: cannot be written: {error.strerror}") from None
