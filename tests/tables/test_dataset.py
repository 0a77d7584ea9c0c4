from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

from labagent.errors import InputError
from labagent.knob import Condition, Knob
from labagent.study import Study
from labagent.tables.dataset import load_dataset
from labagent.tables.infer import infer_knob


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "chips.csv"
    path.write_text(
        "die,t,temp,gain,Loss/dB\n10,0,25,4,1\n2,1,85,6,2\n2,2,25,9.9e37,1\n2,,25,1,1\n,1,25,1,1\n10,2,25,8,0\n"
    )
    return path


def test_incomplete_rows_are_left_out_and_counted_aloud(table, caplog):
    data = load_dataset([table], "gain", ["t"], ["temp"], "die")
    assert data.target.tolist() == [4, 6, 8]
    assert (data.parts, data.part.tolist(), data.minimize) == (["2", "10"], [1, 0, 1], False)
    assert data.knobs == {"t": Knob(low=0, high=2)}
    assert data.conditions == {"temp": Condition(low=25.0, high=85.0)}
    assert data.points() == pytest.approx(np.array([[1 / 6, 0], [1 / 2, 1], [5 / 6, 0]]))
    assert data.select(data.part == 1).target.tolist() == [4, 8]
    assert "left out 3 of 6 rows" in caplog.text
    assert data.left_out == {
        "'t' is missing or overloaded": 1,
        "the part is missing": 1,
        "'gain' is missing, failed or overloaded": 1,
    }
    assert (data.unread.inputs.to_dict("list"), data.unread.part.tolist()) == ({"t": [2], "temp": [25]}, [0])


@pytest.mark.parametrize(
    ("target", "expected"),
    [("Loss/dB", [1, 2, 1, 0]), ("gain / loss + t", [4, 4]), ("1 if gain > 5 else 0", [0, 1, 1])],
)
def test_the_target_is_a_column_or_a_formula(table, target, expected):
    assert load_dataset([table], target, ["t"], part="die").target.tolist() == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("gian", ["t"]), "no column 'gian'; did you mean 'gain'"),
        (("gain +", ["t"]), "is no formula"),
        (("gain", []), "--knobs"),
        (("gain", ["t"], ["t"]), "'t' is named twice"),
        (("gain / 0", ["t"]), "no row is left"),
    ],
)
def test_bad_arguments(table, arguments, message):
    with pytest.raises(InputError, match=message):
        load_dataset([table], *arguments)


def test_each_file_is_a_part_unless_a_column_says(table, tmp_path):
    other = tmp_path / "late.tsv"
    other.write_text("GAIN\tT\n5\t3\n")
    data = load_dataset([table, other], "gain", ["t"])
    assert (data.parts, data.part.tolist()) == (["chips", "late"], [0, 0, 0, 0, 1])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([1, 2, 4, 8] * 5, Knob(values=[1, 2, 4, 8])),
        ([0.9, 1.1] * 5, Knob(values=[0.9, 1.1])),
        ([0.9, 1.03, 1.1], Knob(low=0.9, high=1.1)),
        ([16, 48, 64, 160], Knob(low=16, high=160, step=16)),
        ([0.01, 0.1, 1.5, 10, 100], Knob(low=0.01, high=100.0, log=True)),
        (["b", "a", "b"], Knob(values=["a", "b"])),
        ([True, False], Knob(values=[False, True])),
    ],
)
def test_knobs_are_inferred(cells, expected):
    knob = infer_knob(pd.Series(cells))
    assert (knob.model_dump(), knob.kind) == (expected.model_dump(), expected.kind)


def record(folder, scale, goal="power / stock.power"):
    problem = {
        "knobs": {"a": {"low": 1, "high": 9, "stock": 5}, "b": {"low": 1, "high": 9, "stock": 5}},
        "rules": ["a <= b"],
        "goal": {"minimize": goal},
        "optimizer": {"name": "random"},
        "budget": {"runs": 30},
    }
    study, failed = Study(problem, folder), 0
    while run := study.ask():
        if run.knobs["a"] == 1:
            study.fail(run, "no link")
            failed += 1
        else:
            study.tell(run, {"power": scale * run.knobs["a"]})
    study.close()
    return failed


def test_campaign_folders_bring_their_knobs_rules_and_goal(tmp_path):
    failed = record(tmp_path / "one", 10) + record(tmp_path / "two", 30)
    data = load_dataset([tmp_path / "one", tmp_path / "two"])
    assert (data.parts, data.rules, data.minimize) == (["one", "two"], ["a <= b"], True)
    assert (data.knobs["a"].low, data.knobs["a"].stock) == (1, 5)
    assert data.target == pytest.approx(data.inputs["a"].to_numpy() / 5)
    assert data.left_out == {"'power / stock.power' is missing, failed or overloaded": failed}
    assert data.unread.inputs["a"].tolist() == [1] * failed


def test_campaigns_with_different_goals_need_a_target(tmp_path):
    folders = [tmp_path / "one", tmp_path / "two"]
    record(folders[0], 10)
    record(folders[1], 10, "power")
    with pytest.raises(InputError, match="different goals"):
        load_dataset(folders)
    data = load_dataset(folders, "2 * power")
    assert data.target.tolist() == (20 * data.inputs["a"]).tolist()
    with pytest.raises(InputError, match="did you mean 'power'"):
        load_dataset(folders, "powr")


@pytest.mark.parametrize(
    ("target", "expected"), [("y + trim_code", [6, 8]), ("y * VDD", [5, 12]), ("y + T", [35, 46]), ("y + t", [8, 10])]
)
def test_a_formula_may_spell_a_knob_or_condition_its_own_way(tmp_path, target, expected):
    (path := tmp_path / "t.csv").write_text("Trim Code,VDD,t,T,y\n1,1,3,30,5\n2,2,4,40,6\n")
    assert load_dataset([path], target, ["Trim Code", "t"], ["vdd"]).target.tolist() == expected


def test_files_share_their_labels_and_a_file_named_twice_counts_once(tmp_path):
    (tmp_path / "a.csv").write_text("die,mode,y\nW1,fast,1\nW2,slow,2\n")
    (tmp_path / "b.csv").write_text("die,mode,y\nW1,FAST,3\nW2,Slow,4\n")
    paths = [tmp_path / "a.csv", tmp_path / "b.csv", tmp_path / ".." / tmp_path.name / "a.csv"]
    data = load_dataset(paths, "y", ["mode"], part="die")
    assert (data.knobs["mode"].values, data.inputs["mode"].tolist()) == (["fast", "slow"], ["fast", "slow"] * 2)


def test_a_minimised_objective_is_never_maximised_by_a_slip(tmp_path):
    problem = {"knobs": {"a": {"low": 0, "high": 9}}, "goal": {"minimize": "power / speed"}}
    with Study(problem | {"optimizer": {"name": "random"}}, tmp_path) as study:
        study.tell(study.ask(), {"power": 2, "speed": 1, "eye": 3})
    assert [load_dataset([tmp_path], target).minimize for target in ("power/speed", "eye")] == [True, False]
    assert not load_dataset([tmp_path], "speed", minimize=False).minimize
    with pytest.raises(InputError, match="say --minimize or --maximize"):
        load_dataset([tmp_path], "power")


@pytest.mark.parametrize(("header", "fits"), [("k,y [mV]", False), ("k,y\n,mV", False), ("k,y/V", True), ("k,y", True)])
def test_files_in_different_units_are_not_mixed(tmp_path, header, fits):
    (tmp_path / "a.csv").write_text("k,y (V)\n1,0.9\n")
    (tmp_path / "b.csv").write_text(f"{header}\n1,900\n")
    with nullcontext() if fits else pytest.raises(InputError, match=r"'y' is in V in .*a.csv, but in mV in .*b.csv"):
        assert len(load_dataset([tmp_path / "a.csv", tmp_path / "b.csv"], "y", ["k"])) == 2
