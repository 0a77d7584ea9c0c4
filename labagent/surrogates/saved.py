"""The files that a comparison leaves in its folder."""

import json
from pathlib import Path

import pandas as pd

from labagent.errors import InputError
from labagent.export import spreadsheet_cell
from labagent.home import write_whole
from labagent.knob import CheckedValue
from labagent.schema import Table, parse, within
from labagent.surrogates.findings import Comparison

SCORES, RECOMMENDATION, REPORT = "scores.csv", "recommendation.json", "report.html"


class Recommendation(Table):
    model: str
    hyperparameters: dict[str, dict[str, CheckedValue]]
    """Of every model that was compared."""


def prepare_folder(folder: Path) -> None:
    """Only an earlier comparison's files are replaced. It is known by its recommendation, which is saved first."""
    for path in (folder / SCORES, folder / REPORT):
        if path.exists() and not (folder / RECOMMENDATION).exists():
            raise InputError(f"{path} is not from an earlier comparison, and would be lost; choose another folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None


def save_comparison(comparison: Comparison, folder: Path) -> None:
    table = pd.DataFrame(map(vars, comparison.scores))
    table["unlike_the_rest"] = table["part"].map(comparison.unlike)
    table["part"] = table["part"].map(spreadsheet_cell)
    recommendation = Recommendation(model=comparison.ranking[0].model, hyperparameters=comparison.hyperparameters)
    write_whole(folder / RECOMMENDATION, recommendation.model_dump_json(indent=2).encode())
    write_whole(folder / SCORES, table.to_csv(index=False, float_format="%.6g").encode())


def read_recommendation(folder: Path) -> Recommendation:
    with within(path := folder / RECOMMENDATION):
        try:
            return parse(Recommendation, json.loads(path.read_bytes()))
        except (OSError, json.JSONDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"cannot be read ({error}); give the --out folder of 'labagent surrogates'") from None
