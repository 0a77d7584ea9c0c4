import datetime as dt

import pytest

from labagent import InputError, Study
from labagent.problem import Problem
from labagent.verify import read_setting
from tests.core.helpers import problem, sim_campaign


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"budgte": {}}, "budgte: unknown key; did you mean 'budget'"),
        ({"knobs": {"a": {"low": 1, "hihg": 2}}}, "knobs.a.hihg: unknown key; did you mean 'high'"),
        ({"knobs": {"a": {"low": 3, "high": 2}}}, "knobs.a: low .3. is above high"),
        ({"knobs": {"a": {"low": 0, "high": 2, "log": True}}}, "log needs low above 0"),
        ({"knobs": {"a": {"low": "1", "high": 2}}}, "knobs.a.low: should be a number"),
        ({"knobs": {"a": {"low": 0, "high": float("inf")}}}, "finite"),
        ({"knobs": {"a": {"values": []}}}, "one value or more"),
        ({"knobs": {f"k{n}": {"values": [1]} for n in range(1001)}}, "at most 1000"),
        ({"rules": ["a <= bb"]}, "rules: .*'bb' is not a knob; did you mean 'b'"),
        ({"rules": ["a < 99", "a > 99"]}, "no setting obeys 'a > 99'"),
        ({"rules": ["a < 5", "a > 9"]}, "no setting obeys all the rules"),
        ({"rules": ["a < 99"] * 1001}, "rules: .*at most 1000"),
        ({"rules": "a = 3"}, "compare with .*=="),
        ({"knobs": {"a": [1, 2]}}, "knobs.a: should be a table like"),
        ({"budget": {"runs": 9, "seed": 1}}, "budget.seed: belongs at the top level"),
        ({"budget": {"time": True}}, "not a duration"),
        ({"devices": {"rig": {"port": object()}}}, "only what a campaign file can"),
        ({"rules": ["mode + 1 > 0"]}, "not a number"),
        ({"rules": ["mode != 'xx'"]}, "mode is never 'xx'; did you mean 'x'"),
        ({"knobs": {"a": {"values": [1, 2**70]}}}, "within ±2"),
        ({"goal": {"minimize": "p", "limits": ["a <= stock.a"]}}, "'stock.' goes with metrics only"),
        ({"goal": {}}, "exactly one of minimize and maximize"),
        ({"goal": {"minimize": "p", "limits": ["time"]}}, "goal.limits: 'time' should be one comparison"),
        ({"goal": {"minimize": "p", "across": "best"}}, "goal.across: should be 'mean' or 'worst'"),
        ({"budget": {"time": "10 parsecs"}}, "budget.time: .* not a duration"),
        ({"budget": {"until": "morning"}}, "budget.until: .* not a time"),
        ({"budget": {"until": "2001-01-01 07:30"}}, "budget.until: .* has passed"),
        ({"budget": {"runs": 0}}, "budget.runs"),
        ({"optimizer": {"name": "sobel"}}, "optimizer.name: unknown optimizer 'sobel'; did you mean 'sobol'"),
        ({"optimizer": {"name": "cem", "bach": 3}}, "optimizer.bach: unknown key; did you mean 'batch'"),
        ({"conditions": {"a": {"values": [1]}}}, "same name"),
        ({"conditions": {f"c{n}": {"values": [1, 2]} for n in range(30)}}, "cases, above 1,000"),
        ({"conditions": {"t": {"low": 0, "high": 9}}, "cases": [{"t": 10}]}, "number 1: t = 10 is outside"),
        ({"conditions": {"t": {"low": 0, "high": 9}}, "cases": [{"name": "x"}]}, "value for the condition 't'"),
    ],
)
def test_bad_input_names_the_key_and_the_remedy(changes, message):
    with pytest.raises(InputError, match=message):
        Study(problem() | changes)


def test_a_file_from_notepad_reads_like_any_other(tmp_path):
    (tmp_path / "plain.toml").write_text(sim_campaign())
    (tmp_path / "notepad.toml").write_bytes(b"\xef\xbb\xbf" + sim_campaign().replace("\n", "\r\n").encode())
    assert Problem.load(tmp_path / "notepad.toml").table == Problem.load(tmp_path / "plain.toml").table


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"seed = ", "not valid TOML"),
        (b'x = "C:\\Users\\me"', "single quotes"),
        ("seed = 1".encode("utf-16"), "save it as UTF-8"),
        (b"x = " + b"[" * 5000, "nested too deeply"),
        (b"x" + b".x" * 1_000_000 + b" = 1", "32 deep"),
        (b"x = " + b"[" * 40 + b"]" * 40, "32 deep"),
        (b"#" * 5_000_000, "4,000,000 bytes"),
        (b"seed = " + b"9" * 5000, "not valid TOML"),
        ("seed =\xa01".encode(), "NO-BREAK SPACE"),
        ("name = \u201cauto\u201d".encode(), "DOUBLE QUOTATION MARK"),
        (b"```toml\nseed = 1\n```", "backticks"),
        (b"name = auto", 'text needs "quotes"'),
        (b"time = 10h", 'unit needs "quotes"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named(tmp_path, content, message):
    (tmp_path / "c.toml").write_bytes(content)
    with pytest.raises(InputError, match=rf"c\.toml: .*{message}"):
        Problem.load(tmp_path / "c.toml")


@pytest.mark.parametrize("text", ["1h30m", "90 min", "1.5H", "5400s", 5400, dt.timedelta(minutes=90)])
def test_durations(text):
    assert Problem(problem(budget={"time": text})).budget.time == 5400


@pytest.mark.parametrize("until", ["07:30", "7:30", "7:30 am", dt.time(7, 30), "2030-01-02 07:30"])
def test_until_is_the_next_such_time(until):
    evening = dt.datetime(2030, 1, 1, 18).timestamp()
    assert (
        Problem(problem(budget={"until": until})).budget.deadline(evening) == dt.datetime(2030, 1, 2, 7, 30).timestamp()
    )


def test_a_range_means_its_ends_and_the_slow_condition_moves_least():
    conditions = {"volts": {"low": 0.9, "high": 1.1}, "heat": {"values": [-40, 125], "cost": 20}}
    cases = [tuple(case.conditions.values()) for case in Problem(problem(conditions=conditions)).cases]
    assert cases == [(0.9, -40), (1.1, -40), (0.9, 125), (1.1, 125)]


def test_a_choice_may_be_typed_in_any_case():
    assert Problem(problem(goal={"minimize": "y", "across": "Worst"})).goal.across == "worst"


def test_a_chained_limit_is_two_limits():
    low, high = Problem(problem(goal={"maximize": "y", "limits": ["1 <= v < 3"]})).goal.limits
    assert (low.margin({"v": 2.5}), high.margin({"v": 2.5})) == (1.5, 0.5)
    assert low.holds(0) and not high.holds(0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_setting_reaches_the_device_as_its_knobs_spell_it(tmp_path, encoding):
    (tmp_path / "s.json").write_text('{"mode": "y", "b": 12, "a": 8.0}', encoding=encoding)
    assert repr(read_setting(str(tmp_path / "s.json"), Problem(problem()))) == "{'a': 8, 'b': 12.0, 'mode': 'y'}"


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ('{"a": "8"}', "a = '8' is outside .*the numbers from 1 to 20 in steps of 1"),
        ('{"mode": "Y"}', "'x', 'y', 'z'"),
        ('{"mood": "y"}', "did you mean 'mode'"),
        ('{"a": 8, "b": 1, "mode": "y"}', "breaks the rule"),
        ("{}", "no knob"),
        ("{a: 8}", "is not JSON"),
        ("a=8", "or a JSON object such as"),
    ],
)
def test_a_wrong_setting_is_explained(given, message):
    with pytest.raises(InputError, match=f"--setting: .*{message}"):
        read_setting(given, Problem(problem()))
