import itertools

import numpy as np
import pandas as pd
import pytest

from labagent import conformance
from labagent.devices import build_drivers
from labagent.driver import Context
from labagent.errors import BadSetting, InputError
from labagent.problem import Problem
from labagent.run import Run
from labagent_replay.lookup import Lookup

TABLE = """\
Size;mode;Load;time;jank;r1;r2
0,1;Fast;launch;10;;9;11
0,3;Fast;launch;20;;19;
0,3;slow;launch;;;;
0,2;slow;launch;30;;;
0,2;slow;launch;31;;;
0,2;slow;launch;9,9e37;;;
0,1;Fast;scroll;5;2;;
0,3;Fast;scroll;6;;;
"""


def problem_in(folder, table=TABLE, device=(), **changes):
    (folder / "t.csv").write_text(table)
    campaign = {
        "knobs": {
            "size": {"low": 0.1, "high": 0.3, "step": 0.1, "stock": 0.1},
            "mode": {"values": ["fast", "slow"], "stock": "fast"},
        },
        "conditions": {"load": {"values": ["launch", "scroll"]}},
        "goal": {"minimize": "time", "limits": ["jank <= 3"]},
        "devices": {"gpu": {"driver": "replay", "table": "t.csv", **dict(device)}},
    }
    return Problem(campaign | changes, folder)


def bound(problem, part=None):
    (driver,) = build_drivers(problem.devices, Context("", problem, part=part))
    driver.context.clock.simulated = driver.simulated
    return driver


def take(driver, number=1, **values):
    driver.apply({"load": "launch"} | values)
    driver.work(Run(number, values, {}))
    return driver.read()


def test_it_conforms(tmp_path):
    conformance.verify(problem_in(tmp_path))


def test_it_answers_by_setting_and_case_on_a_simulated_clock(tmp_path):
    driver = bound(problem_in(tmp_path, device={"run_time": "10h"}))
    before = driver.context.clock.now()
    assert take(driver, size=0.1 + 0.2, mode="fast") == {"time": 20}
    assert driver.context.clock.now() - before >= 36_000
    assert take(driver) == {"time": 10}
    assert take(driver, load="scroll") == {"time": 5, "jank": 2}


@pytest.mark.parametrize(
    ("values", "why"),
    [
        ({"size": 0.2}, "no row"),
        ({"size": 0.3, "mode": "slow"}, "no reading"),
        ({"size": 0.3, "load": "scroll"}, "no reading"),
    ],
)
def test_an_absent_or_empty_row_is_a_bad_setting(tmp_path, caplog, values, why):
    with pytest.raises(BadSetting, match=why):
        take(bound(problem_in(tmp_path)), **values)
    assert "3 of 8 rows lack a value" in caplog.text


def test_a_row_without_a_knobs_value_is_counted_as_left_out(tmp_path, caplog):
    bound(problem_in(tmp_path, TABLE + ";Fast;launch;1;;;\n"))
    assert "4 of 9 rows lack a value" in caplog.text


def test_a_placeholder_is_not_replayed_as_the_best_time(tmp_path):
    driver = bound(problem_in(tmp_path, TABLE.replace("launch;20", "launch;-1")))
    with pytest.raises(BadSetting, match="no reading"):
        take(driver, size=0.3, mode="fast")


def test_repeated_rows_are_chosen_by_run_number(tmp_path):
    first, again = (bound(problem_in(tmp_path)) for _ in range(2))
    times = [take(first, number, size=0.2, mode="slow")["time"] for number in range(20)]
    assert set(times) == {30, 31}
    assert [take(again, n, size=0.2, mode="slow")["time"] for n in reversed(range(20))] == times[::-1]


def test_a_column_that_was_forgotten_is_hinted_at(tmp_path, caplog):
    table, changes = "size,mode,time\n1,a,5\n2,a,6\n1,b,7\n", {"conditions": {}, "goal": {"minimize": "time"}}
    size = {"size": {"values": [1, 2]}}
    bound(problem_in(tmp_path, table, knobs=size | {"mode": {"values": ["a", "b"]}}, **changes))
    assert not caplog.text
    bound(problem_in(tmp_path, table, knobs=size, **changes))
    assert "1 of 3 rows have the knobs and conditions of an earlier row" in caplog.text


def test_rows_are_found_as_a_scan_finds_them():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"load": rng.choice(["a", "b", None], 3000), "x": rng.integers(0, 300, 3000)})
    lookup = Lookup(table)
    for load, x in itertools.product("abc", range(-1, 301, 7)):
        assert (
            lookup.rows({"x": x, "load": load}).tolist() == table.index[(table.load == load) & (table.x == x)].tolist()
        )
    assert sorted(lookup.rows({"load": "b"})) == table.index[table.load == "b"].tolist()


def test_repeat_columns_and_other_names(tmp_path):
    device = {"repeats": {"time": ["r1", "r2"]}, "columns": {"mode": "speed"}}
    driver = bound(problem_in(tmp_path, TABLE.replace("mode", "speed"), device))
    assert {take(driver, number)["time"] for number in range(20)} == {9, 11}
    assert {take(driver, number, size=0.3)["time"] for number in range(20)} == {19}


def test_a_part_is_chosen_from_its_column(tmp_path):
    problem = problem_in(
        tmp_path,
        "die,on,time\nA1,TRUE,1\nB2,TRUE,2\nB2,FALSE,3\n",
        {"part_column": "die"},
        knobs={"on": {"values": [False, True]}},
        conditions={},
        goal={"minimize": "time"},
    )
    driver = bound(problem, "B2")
    driver.apply({"on": True})
    driver.work(Run(1, {"on": True}, {}))
    assert (driver.read(), driver.open().part) == ({"time": 2}, "B2")
    with pytest.raises(InputError, match="give --part; choose from A1, B2"):
        bound(problem)


def test_its_build_follows_the_measurements_not_their_spelling(tmp_path):
    tables = TABLE, "Title\n" + TABLE.replace(",", "."), TABLE.replace("31", "32")
    same, respelt, changed = (bound(problem_in(tmp_path, table)).open().build for table in tables)
    assert same == respelt != changed


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"knobs": {"size": {"low": 0.1, "high": 0.3}}}, "knobs.size: .* continuous .*: 0.1, 0.2, 0.3"),
        ({"knobs": {"size": {"values": [100, 200]}}}, "knobs.size: the table has none of these"),
        ({"knobs": {"mode": {"values": ["fast", "FAST"]}}}, "knobs.mode: .* apart"),
        ({"conditions": {"load": {"values": ["game"]}}}, "no row with load=game"),
        ({"goal": {"minimize": "tim"}}, "no column 'tim'; did you mean 'time'"),
        ({"device": {"repeats": {"tiem": ["r1"]}}}, "repeats.tiem: .* did you mean 'time'"),
        ({"table": TABLE.replace("Fast", "").replace("slow", "")}, "column 'mode' .* is empty"),
        ({"device": {"table": "gone.csv"}}, "gone.csv: cannot be read"),
    ],
)
def test_a_campaign_that_does_not_fit_its_table_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        bound(problem_in(tmp_path, **changes))


def test_a_range_that_the_table_barely_covers_is_warned_of(tmp_path, caplog):
    bound(problem_in(tmp_path, knobs={"size": {"low": 0.1, "high": 0.3, "step": 0.01}}))
    assert "only 3 of its 21 values" in caplog.text
