"""A campaign's file and its folder stand side by side, and users name one for the other."""

from pathlib import Path
from typing import Annotated

import typer

from labagent.errors import InputError


def folder_of(file: Path) -> Path:
    return file.with_suffix(".campaign")


def as_folder(path: Path) -> Path:
    return folder_of(path) if path.suffix.lower() == ".toml" and not path.is_dir() else path


def _campaign_file(path: Path) -> Path:
    if not path.is_file() and path.name and (file := path.with_suffix(".toml")).is_file():
        raise InputError(f"{path}: is not a campaign file; did you mean {file}?")
    return path


File = Annotated[Path, typer.Argument(metavar="FILE", help="The campaign file.", callback=_campaign_file)]
Folder = Annotated[
    Path, typer.Argument(metavar="DIR", help="The campaign folder, or the file beside it.", callback=as_folder)
]
