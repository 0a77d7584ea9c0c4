import csv
import io
import json
import shlex
import shutil

import pytest
from typer.testing import CliRunner

from labagent import InputError, Law, Study
from labagent.cli import app

COLUMNS = ["--target", "y", "--knobs", "k", "--conditions", "c", "--jobs", "1", "--effort", "0.1"]


def labagent(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def table(tmp_path):
    lines = [f"{k},{c / 10},{abs(k - 5 - 0.4 * c)}" for k in range(11) for c in range(-10, 11)]
    (path := tmp_path / "bench.csv").write_text("\n".join(["k,c,y", *lines]))
    return path


def test_from_a_table_to_a_law_and_its_answer(table, tmp_path):
    said = labagent("law", "train", table, *COLUMNS, "--minimize", "--spec", "5", "--out", tmp_path / "new" / "a.law")
    assert all(words in said for words in ("Monte Carlo (10,000)", "best fixed setting", "k=5", "margin"))
    assert json.loads(labagent("law", "apply", tmp_path / "new" / "a.law", "c=0.5")) == {"k": 7}
    assert (tmp_path / "new" / "a.law.report" / "report.html").exists()


def test_from_campaign_folders_with_their_rules(tmp_path):
    problem = {
        "knobs": {"a": {"low": 0, "high": 9}, "b": {"low": 0.0, "high": 1.0}},
        "rules": ["a <= 6"],
        "goal": {"minimize": "cost"},
        "optimizer": {"name": "sobol"},
    }
    for part, best in (("left", 0.2), ("right", 0.8)):
        with Study(problem, tmp_path / part) as study:
            for _ in range(100):
                run = study.ask()
                study.tell(run, {"cost": 10 * (run.knobs["b"] - best) ** 2 - run.knobs["a"]})
    labagent(
        "law",
        "train",
        tmp_path / "left",
        tmp_path / "right",
        "--effort",
        "0.4",
        "--jobs",
        1,
        "--out",
        tmp_path / "a.law",
    )
    law = Law.load(tmp_path / "a.law")
    assert law(part="left") == {"a": 6, "b": pytest.approx(0.2, abs=0.1)}
    assert law() == {"a": 6, "b": pytest.approx(0.5, abs=0.1)}


def test_a_campaigns_limits_are_not_dropped_silently_and_the_suggested_target_keeps_them(tmp_path):
    problem = {
        "knobs": {"a": {"low": 0, "high": 9}},
        "goal": {"minimize": "power", "limits": ["time <= 4"]},
        "conditions": {"load": {"low": 0.0, "high": 0.5}},
        "optimizer": {"name": "random"},
    }
    with Study(problem, tmp_path / "run") as study:
        for _ in range(100):
            run = study.ask()
            study.tell(run, {"power": run.knobs["a"], "time": 9 - run.knobs["a"]})
    command = ["law", "train", tmp_path / "run", "--effort", "0.1", "--out", tmp_path / "a.law"]
    with pytest.raises(InputError, match="its goal has limits") as refusal:
        labagent(*command)
    labagent(*command, *shlex.split(str(refusal.value).partition("as in ")[2]))
    assert Law.load(tmp_path / "a.law")() == {"a": 5}


def test_a_comparisons_recommendation_is_used(table, tmp_path):
    labagent("surrogates", table, *COLUMNS[:-2], "--models", "linear,tree", "--out", tmp_path / "models")
    labagent("law", "train", table, *COLUMNS, "--comparison", tmp_path / "models", "--out", tmp_path / "a.law")
    assert Law.load(tmp_path / "a.law").file.model == "tree"


def test_training_destroys_neither_a_law_when_it_fails_nor_any_other_file(table, tmp_path, chip_law_path):
    law, before = shutil.copy(chip_law_path, tmp_path), table.read_bytes()
    with pytest.raises(InputError, match="not a condition"):
        labagent("law", "train", table, *COLUMNS, "--unknown", "x", "--out", law)
    assert Law.load(law).parts == ["1", "3", "4", "7"]
    with pytest.raises(InputError, match=r"not a law file.*left as it is"):
        labagent("law", "train", table, *COLUMNS, "--out", table)
    assert table.read_bytes() == before


def test_a_table_of_cases_as_a_spreadsheet_saves_it(chip_law, chip_law_path, tmp_path):
    (cases := tmp_path / "cases.csv").write_text("Device;C1;c2;c3\n3;0,5;-1;0\n;0,25;1;0\n7;;0,5;1\n", "utf-8-sig")
    rows = rows_of(labagent("law", "apply", chip_law_path, "--cases", cases, "--unknown", "c4"))
    assert [{name: int(row[name]) for name in chip_law.knobs} for row in rows] == [
        chip_law({"c1": 0.5, "c2": -1, "c3": 0}, 3),
        chip_law({"c1": 0.25, "c2": 1, "c3": 0}),
        chip_law({"c2": 0.5, "c3": 1}, 7),
    ]
    with pytest.raises(InputError, match=r"c4.*--unknown"):
        labagent("law", "apply", chip_law_path, "--cases", cases)
    cases.write_text("c1,c2,c3,c4\n0,0,0,0\n0,0,3,0\n")
    with pytest.raises(InputError, match=r"line 3: c3 = 3\.0 is outside"):
        labagent("law", "apply", chip_law_path, "--cases", cases)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [(["c1=2"], "outside"), (["c1=0,5"], "NAME=VALUE"), (["c1=x"], "a number"), (["c1=0", "c1=1"], "twice")],
)
def test_a_bad_case_is_refused(chip_law_path, pairs, message):
    with pytest.raises(InputError, match=message):
        labagent("law", "apply", chip_law_path, *pairs)


def test_a_condition_may_be_spelt_as_freely_as_a_tables_header(chip_law, chip_law_path):
    answer = labagent("law", "apply", chip_law_path, "C1=0.9", "c_2=-1", "c3=1", "--unknown", "C3")
    assert json.loads(answer) == chip_law({"c1": 0.9, "c2": -1})


def test_the_lookup_table_holds_the_laws_answers(chip_law, chip_law_path):
    rows = rows_of(labagent("law", "export", chip_law_path, "--format", "csv", "--part", 4, "--unknown", "c1,c2"))
    assert len(rows) == 21 * 21
    assert [row["c4"] for row in rows[:2] + rows[10:11]] == ["-1.0", "-0.9", "0.0"]
    for row in rows:
        case = {name: float(row[name]) for name in ("c3", "c4")}
        assert {name: int(row[name]) for name in chip_law.knobs} == chip_law(case, 4)
    with pytest.raises(InputError, match="lower --steps"):
        labagent("law", "export", chip_law_path, "--format", "csv", "--steps", 1000)


def test_a_file_in_the_place_of_the_report_is_found_before_training(table, tmp_path):
    (tmp_path / "a.law.report").write_text("notes")
    with pytest.raises(InputError, match=r"a\.law\.report is a file"):
        labagent("law", "train", table, *COLUMNS, "--out", tmp_path / "a.law")


@pytest.mark.parametrize("name", ["scores.csv", "report.html"])
def test_a_comparison_replaces_only_an_earlier_one(table, tmp_path, name):
    command = ["surrogates", table, *COLUMNS[:-2], "--maximize", "--models", "linear", "--out", tmp_path]
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="choose another folder"):
        labagent(*command)
    assert (tmp_path / name).read_text() == "mine"
    (tmp_path / name).unlink()
    assert all("Recommended: linear" in labagent(*command) for _ in range(2))


def test_a_table_whose_part_column_has_another_name_is_not_answered_for_all_parts_silently(
    chip_law_path, tmp_path, caplog
):
    (cases := tmp_path / "cases.csv").write_text("die,c1,c2,c3,c4\n3,0,0,0,0\n")
    caplog.set_level("INFO", "labagent")
    labagent("law", "apply", chip_law_path, "--cases", cases)
    assert "has no column 'device', so its answers are for all parts" in caplog.text
