"""Whole campaigns, through the public surface."""

import csv
import io
import itertools
import random
import re
import runpy
import shutil
import socket
import subprocess
import sys
from collections import Counter

import pytest

from labagent import conformance, ledger, plugins
from labagent.campaign import run_campaign
from labagent.problem import Problem
from labagent.record import Record
from tests.docs.manual import example, swapped, typed
from tests.instruments.peers import Lines, Stream, Supply, Wire
from tests.instruments.rig import campaign, visa

PLAIN_FILE = """
[knobs]
vdd = {{ low = 0.6, high = 1.1 }}
[goal]
minimize = "idd"
[optimizer]
name = "random"
[budget]
runs = 20

[devices.supply]
driver = "visa"
resource = "{resource}"
set.vdd = {{ write = "VOLT {{value}},(@1)", query = "VOLT? (@1)", low = 0.6, high = 1.1 }}
read.idd = {{ query = "MEAS:CURR? (@1)" }}
safe = ["OUTP 0,(@1)"]
"""
RAIL = {"vdd": {"channel": 1, "current_limit": 0.2}}


def labagent(*arguments):
    return subprocess.run([sys.executable, "-m", "labagent", *map(str, arguments)], capture_output=True, text=True)


def test_a_supply_written_out_by_hand(peer, tmp_path):
    supply = peer(Supply())
    supply.channels[1].on, supply.channels[1].volts = True, 0.9
    (file := tmp_path / "supply.toml").write_text(PLAIN_FILE.format(resource=supply.resource))
    rehearsed = labagent("check", "--dry-run", file)
    assert "MEAS:CURR? (@1)" in rehearsed.stdout and "OUTP 0,(@1)" in rehearsed.stdout and not supply.heard
    done = labagent("run", file, "--out", tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert supply.history[-2:] == [(1, True, 0.9, 5.0), (1, False, 0.9, 5.0)]
    assert all(0.6 <= volts <= 1.1 for volts in supply.live_levels())
    assert "OUTP? (@1)" in (tmp_path / "out" / "transcript.log").read_text()


def test_a_server_that_knows_only_the_commands_of_the_file(peer, tmp_path):
    volts = ["0.9"]

    def answer(line):
        if line.startswith("VOLT "):
            volts.append(line[5:].split(",")[0])
        known = {"*IDN?": "Bare", "VOLT? (@1)": volts[-1], "MEAS:CURR? (@1)": float(volts[-1]) / 10}
        return f"{known[line]}\n".encode() if line in known else None

    bare = peer(Lines(answer))
    (file := tmp_path / "supply.toml").write_text(PLAIN_FILE.format(resource=bare.resource))
    assert run_campaign(Problem.load(file), tmp_path / "out").verdict == "improved"
    assert volts[-1] == "0.9" and bare.heard[-3:] == ["OUTP 0,(@1)", "*IDN?", "*IDN?"]


def corners(stream, supply, **more):
    air = {"celsius": {"air_low": -60, "air_high": 150, "patience": 1}}
    devices = {
        "air": visa(stream, profile="temptronic-ats", delay=0, set=air, read={"t": {"use": "temperature"}}),
        "psu": visa(supply, profile="keysight-e36312a", set=RAIL, read={"idd": {"use": "current", "channel": 1}}),
    }
    conditions = {"celsius": {"values": [-40, 25, 125], "cost": 50}}
    return campaign(devices, {"vdd": {"values": [0.8, 0.9, 1.0]}}, conditions=conditions) | more


def write_toml(path, table):
    def spell(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key} = {spell(item)}" for key, item in value.items()) + "}"
        return repr(value)

    path.write_text("".join(f"{key} = {spell(value)}\n" for key, value in table.items()))
    return path


@pytest.mark.parametrize("optimizer", ["grid", "sobol", "random"])
def test_a_data_set_is_tagged_with_its_part_and_visits_each_temperature_once(peer, tmp_path, optimizer):
    stream, supply = peer(Stream()), peer(Supply())
    table = corners(stream, supply, optimizer={"name": optimizer}, budget={"runs": 20, "pairs": 0})
    run_campaign(Problem(table), tmp_path, part="W07-113")
    runs = Record.load(tmp_path).runs
    assert len(runs) == 9 and {run.part for run in runs} == {"W07-113"}
    assert all(run.metrics == {"t": run.conditions["celsius"], "idd": run.knobs["vdd"] / 10} for run in runs)
    assert len(list(itertools.groupby(run.conditions["celsius"] for run in runs))) == 3


def test_the_command_line_says_when_the_part_is_safe_and_shouts_when_it_is_not(peer, tmp_path):
    stream, supply = peer(Stream()), peer(Supply())
    file = write_toml(
        tmp_path / "c.toml", corners(stream, supply, optimizer={"name": "grid"}, budget={"runs": 9, "pairs": 0})
    )
    done = labagent("run", file, "--out", tmp_path / "first")
    assert done.returncode == 0 and "safe to remove the part" in done.stdout + done.stderr
    rows = list(csv.DictReader(io.StringIO(labagent("export", tmp_path / "first", "--format", "csv").stdout)))
    assert len(rows) == 9
    stream.stuck, stream.celsius = True, 125.0
    file.write_text(file.read_text().replace("[-40, 25, 125]", "[125]"))
    done = labagent("run", file, "--out", tmp_path / "second")
    assert done.returncode == 1 and "DO NOT TOUCH THE PART" in done.stderr
    assert "safe to remove" not in done.stdout + done.stderr and stream.values["FLOW"] == 1


@pytest.mark.parametrize("check", conformance.CHECKS)
@pytest.mark.parametrize("profile", [None, "keysight-n6705"])
def test_it_conforms(peer, profile, check):
    supply = peer(Supply("N6705C"))
    supply.channels[1].on, supply.channels[1].volts = not profile, 0.9
    quick = {"ramp": {"step": 0.5, "rate": 100}}
    by_hand = {"write": "VOLT {value},(@1)", "query": "VOLT? (@1)"}
    table = {"profile": profile, "set": {"vdd": RAIL["vdd"] | quick}} if profile else {"set": {"vdd": by_hand}}
    device = visa(supply, read={"idd": "MEAS:CURR? (@1)"}, **table)
    conformance.verify(campaign({"psu": device}), check, observe=supply.state)


def test_a_soak_of_5000_runs_with_dropped_links_and_late_and_half_replies(peer, tmp_path):
    supply, chance, injected = peer(Supply()), random.Random(5), Counter()
    supply.channels[1].ohms = 7.0
    wire = peer(Wire(supply))

    def fault(reply):
        if supply.channels[1].on and chance.random() < 0.0015:
            injected[kind := chance.choice(["drop", "late", "half"])] += 1
            return kind
        return None

    wire.fault = fault
    switch = {"on": "OUTP 1,(@1)", "off": "OUTP 0,(@1)", "query": "OUTP? (@1)"}
    rail = {"write": "VOLT {value},(@1)", "query": "VOLT? (@1)", "output": switch, "ramp": {"step": 2, "rate": 100}}
    read = {name: f"MEAS:{header}? (@1)" for name, header in (("i", "CURR"), ("p", "POW"))}
    table = campaign({"psu": visa(wire, timeout=0.15, set={"vdd": rail}, read=read)}, optimizer={"name": "random"})
    run_campaign(Problem(table | {"budget": {"runs": 5000, "pairs": 0}}), tmp_path)
    runs = Record.load(tmp_path).runs
    assert [(run.number, run.status) for run in runs] == [(number, "ok") for number in range(1, 5001)]
    for run in runs:
        vdd = run.knobs["vdd"]
        assert run.metrics | run.setting == pytest.approx({"vdd": vdd, "i": vdd / 7, "p": vdd**2 / 7}, rel=1e-7)
    print(f"{len(runs)} runs, faults: {dict(injected)}")
    assert min(injected[kind] for kind in ("drop", "late", "half")) >= 10
    assert sum(run.attempt - 1 for run in runs) >= injected.total() - 5  # a few fall on the way up or down
    assert not supply.channels[1].on and not ledger.entries()


@pytest.mark.skipif(not shutil.which("ngspice"), reason="needs ngspice; run .ci/install-instruments")
def test_the_equalizer_example_against_exhaustive_search(tmp_path, monkeypatch):
    copy = shutil.copytree(plugins.find("example", "equalizer").parent, tmp_path / "examples")
    with socket.create_server(("127.0.0.1", 0)) as free:
        for file in (copy / "equalizer.toml", copy / "equalizer" / "server.py"):
            file.write_text(swapped(file.read_text(), {"15025": free.getsockname()[1]}))
    monkeypatch.setattr("labagent_visa.__file__", str(tmp_path / "__init__.py"))  # its examples are beside that
    monkeypatch.chdir(tmp_path)
    typed(example("docs/instruments.md", "labagent demo"))
    record = Record.load("equalizer-demo.campaign")
    result, runs, simulate = record.result, record.runs, runpy.run_path(copy / "equalizer" / "server.py")["simulate"]
    traffic = (record.folder / "transcript.log").read_text()
    assert dict(re.findall(r"> (TRIM|OUTP) (\d+)", traffic)) == {"TRIM": str(0x8444), "OUTP": "0"}

    def merit(row):
        low = row["gain_low"]
        return low - 2 * abs(row["gain_mid"] - low) - 2 * abs(row["gain_high"] - low) if row["idd"] <= 2.2e-3 else -99

    worst = {}
    for volts, celsius, bias in itertools.product((1.08, 1.32), (-40, 125), range(8)):
        trims = range(bias << 8, bias + 1 << 8)
        for trim, row in zip(trims, simulate([(trim, volts, celsius) for trim in trims]), strict=True):
            worst[trim] = min(merit(row), worst.get(trim, 99))
    chosen = worst[result.knobs["resistor"] | result.knobs["capacitor"] << 4 | result.knobs["bias"] << 8]
    changes = len(list(itertools.groupby(run.conditions["temperature"] for run in runs))) - 1
    rank = sum(each > chosen for each in worst.values()) + 1
    print(f"{len(runs)} runs, {changes} changes of temperature: {chosen:.2f}, rank {rank} of {len(worst)}")
    print(f"best {max(worst.values()):.2f}, stock {worst[0x444]:.2f}")
    assert result.verdict == "improved" and result.objective == pytest.approx(chosen, abs=1e-3)
    assert rank <= 20 and changes <= len(runs) / 10
