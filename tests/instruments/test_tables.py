"""Mistakes in a device's table are found before anything is opened; and profiles of one's own."""

import re

import pytest

from labagent import plugins
from labagent.bench import Bench
from labagent.errors import InputError
from labagent.home import home
from labagent.problem import Problem
from labagent.run import Run
from tests.instruments.rig import VDD, campaign

VISA = {"driver": "visa", "resource": "TCPIP::192.0.2.7::5025::SOCKET", "set": {"vdd": "VOLT {value}"}}
RAIL = {"profile": "keysight-e36312a"}
CONSOLE = {"driver": "serial", "port": "loop://", "profile": "u-boot"}
CODE = {"code": {"low": 0, "high": 15}}
PROFILE = """
[device]
prepare = "REMOTE"
safe = "LOCAL"
[parameters]
slot = { values = [1, 2], default = 2 }
[set.level]
write = "LEVEL{slot} {value:.2f}"
"""


def build(table, knobs=VDD, base=None, **more):
    return Bench(Problem(campaign({"dut": table}, knobs, **more), base), "main")


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"timout": 1}, "timout: unknown key; did you mean 'timeout'?"),
        ({"resource": "TCPIP::192.0.2.7::SOCKET"}, "resource: 'TCPIP::192.0.2.7::SOCKET' is no VISA resource"),
        ({"resource": "192.0.2.7"}, "in full, like"),
        ({"read_termination": r"\n"}, "double quotes"),
        ({"set": {"vdd": {"write": "V {value}", "qurey": "V?"}}}, "set.vdd.qurey: unknown key; did you mean 'query'?"),
        ({"set": {"vd": "V {value}"}}, "set.vd: no knob or condition has this name; did you mean 'vdd'?"),
        ({"set": {"vdd": "VOLT 1"}}, "set.vdd: write has no place for the value"),
        ({"set": {"vdd": "VOLT {value},{valeu}"}}, "did you mean 'value'?"),
        ({"set": {"vdd": "VOLT {value:d}"}}, "0.6 cannot go into"),
        ({"set": {"vdd": "VOLT {value}\nOUTP 1"}}, "one line of plain text"),
        ({"set": {"vdd": {"write": "V {value}", "high": 1.0}}}, "set.vdd: 1.1 is outside its low and high"),
        ({"set": {"vdd": {"write": "V {value}", "ramp": {"step": 1, "rate": 1}}}}, "add a query"),
        ({"set": {"vdd": {"address": 4}}}, "needs a bus"),
        ({"read": {"y": {"query": "Y?", "pattern": "("}}}, "read.y.pattern: is not a regular expression"),
        ({"read": {"y": {"query": "Y?", "block": "int8"}}}, "a block needs a query and reduce"),
        ({"read": {"y": {"field": 1}}}, "read.y: give a query"),
        ({"guards": {"y": {"query": "Y?"}}}, "a guard needs low, high or both"),
        ({"safe": [{"wait": 1, "send": "X"}]}, "safe.0: a step has one of"),
        ({"safe": ["VOLT {vdd}"]}, "safe.0: 'vdd' has no value here"),
        ({"recover": [{"reset": "dtr"}]}, "reset is for serial consoles"),
        ({"profile": "keysight-e36312"}, "did you mean 'keysight-e36312a'?"),
        ({"profile": "missing.toml"}, "missing.toml: cannot be read"),
        (RAIL | {"set": {"vdd": {"channel": 1}}}, "set.vdd: give current_limit (the most that the part may draw"),
        (RAIL | {"set": {"vdd": {"channel": 4, "current_limit": 1}}}, "cannot be 4; it takes [1, 2, 3]"),
        (RAIL | {"set": {"vdd": {"chanel": 1, "current_limit": 1}}}, "did you mean 'channel'?"),
        (RAIL | {"read": {"y": {"channel": 1}}}, "read.y: say what it is with use; choose from voltage, current"),
    ],
)
def test_a_mistake_in_an_instrument_names_key_and_remedy(table, message):
    with pytest.raises(InputError, match=rf"devices\.dut.*{re.escape(message)}"):
        build(VISA | table)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"set": {"code": {"address": 4, "bits": "2:0"}}}, "from 0 to 7, not 15"),
        ({"set": {"code": {"address": 4, "bits": "3:0", "signed": True}}}, "from -8 to 7, not 15"),
        ({"set": {"code": {"address": 4, "bits": "33:30"}}}, "reach past a register's 32"),
        ({"set": {"code": {"address": 4, "bits": "3-0"}}}, "a field, such as '7:4'"),
        ({"set": {"code": {"address": 4}, "lock": {"address": 4, "bits": 3, "fixed": 1}}}, "overlap those of code"),
        ({"registers": [{"address": 4, "access": "write-once"}]}, "0x4 is write-once"),
        ({"registers": [{"address": 4, "access": "write-only"}]}, "needs its reset value"),
        ({"work": [{"address": 8, "bits": 0, "write": 2}]}, "2 does not fit its bits"),
    ],
)
def test_a_mistake_in_a_register_names_key_and_remedy(table, message):
    with pytest.raises(InputError, match=re.escape(message)):
        build(CONSOLE | {"set": {"code": {"address": 4, "bits": "3:0"}}} | table, CODE)


@pytest.mark.parametrize("device", [VISA, CONSOLE])
@pytest.mark.parametrize("value", ["slow;OUTP 1", "slow\nreset", "slow\rreset", "$(reset)"])
def test_a_text_value_cannot_become_a_second_command(device, value):
    with pytest.raises(InputError, match="could start a second command"):
        build(device | {"set": {"mode": "MODE {value}"}}, {"mode": {"values": ["fast", value, "z"]}})


def test_a_metrics_unit_must_be_that_of_its_reading():
    with pytest.raises(InputError, match="it is in A, not in mW"):
        build(VISA | {"read": {"y": {"query": "Y?", "unit": "A"}}}, metrics={"y": {"unit": "mW"}})


@pytest.mark.parametrize("name", ["mine.toml", "mine"])
def test_a_profile_of_ones_own_beside_the_file_or_in_the_home_folder(tmp_path, name):
    ((tmp_path if "." in name else home("profiles")) / "mine.toml").write_text(PROFILE, encoding="utf-8-sig")
    bench = build(VISA | {"profile": name, "set": {"vdd": {}}, "prepare": "GO", "safe": "STOP"}, base=tmp_path)
    sent = [line for line in bench.describe(Run(1, {"vdd": 0.7}, {}))["dut"] if not line.startswith("#")]
    assert sent == ["REMOTE", "GO", "LEVEL2 0.70", "STOP", "LOCAL"]


def test_the_board_example_rehearses_without_a_device(monkeypatch):
    monkeypatch.setattr("labagent.instrument.link.Link.exchange", lambda link: pytest.fail("it opened a link"))
    bench = Bench(Problem.load(plugins.find("example", "board")), "main")
    sent = bench.describe(Run(1, {"ctle": 3, "dfe": -1, "offset": 9}, {"vdd": 0.99, "temperature": 125}))
    supply = sent["supply"]
    order = ["CURR 0.2,(@2)", "OUTP 1,(@2)", "VOLT:PROT 1.1,(@1)", "OUTP 1,(@1)", "VOLT 0.99,(@1)", "OUTP 0,(@1)"]
    assert sorted(order, key=supply.index) == order
    assert "mw.l 41000000 00001f03" in sent["board"] and "SETP 125.0" in sent["stream"]
    assert sent["board"][0].endswith("version") and "# reset by dtr" in sent["board"]
