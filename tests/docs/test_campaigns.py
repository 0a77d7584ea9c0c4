"""The manual's examples of campaigns. A fragment is run inside a small campaign."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd

from labagent import Record
from labagent.campaign import run_campaign
from labagent.problem import Problem
from tests.docs.manual import example, shell, swapped, typed

SMALL = {"knobs": {"level": {"low": 0, "high": 9, "stock": 6}}, "goal": {"minimize": "time"}}
QUICK = {"optimizer": {"name": "random"}, "budget": {"runs": 20}}


def measure(knobs, conditions):
    return {"time": 1 + (knobs["level"] - 3) ** 2}


def run(table):
    run_campaign(Problem(table, Path.cwd()), Path("out"))
    return Record.load("out")


def test_the_readmes_campaign(tmp_path):
    assert '"verdict": "improved"' in shell(example("README.md", "labagent init compress"), tmp_path)


def test_the_references_file():
    Path("c.toml").write_text(example("docs/campaign.md", "[devices.phone]"))
    assert "io_percent" in typed("labagent run c.toml")


def test_listed_cases(dry_lab):
    conditions = {"temperature": {"values": [25, 125]}, "vdd": {"values": [0.9, 1.1]}}
    table = SMALL | QUICK | {"conditions": conditions} | tomllib.loads(example("docs/campaign.md", "[[cases]]"))
    assert {tuple(run.conditions.values()) for run in dry_lab.call(table, measure).runs} == {(125, 0.9)}


def test_a_study():
    exec(example("docs/commands.md", "labagent.Study("), names := {})
    assert names["study"].done


def test_the_simulator():
    problem = {"knobs": {"io_percent": {"low": 30, "high": 100}}, "goal": {"minimize": "power"}}
    assert run(problem | QUICK | tomllib.loads(example("docs/simulator.md", "[devices.phone]"))).counts["ok"]
    exec(example("docs/simulator.md", "import knob_tables"), names := {})
    assert names["tuned"] != names["stock"] and names["knobs"]


def test_an_optimizers_keys(dry_lab):
    table = SMALL | tomllib.loads(example("docs/optimizers.md", "[optimizer]"))
    assert dry_lab.call(table, measure, runs=20).result.knobs == {"level": 3}


def test_a_warm_start_and_a_slow_condition(dry_lab):
    table = SMALL | tomllib.loads(example("docs/auto.md", "cost = 20"))
    shutil.copytree(dry_lab.call(table | QUICK, measure).folder, "last-chip")
    Path("new").mkdir()
    Path("new/past.csv").write_text("level,celsius,time\n3,25,1\n9,85,37\n")
    problem = Problem(table | tomllib.loads(example("docs/auto.md", "warm_start")), Path("new").resolve())
    assert dry_lab.call(problem, measure, runs=30).result.knobs == {"level": 3}


def test_a_program():
    program = example("docs/command-and-replay.md", "json.load(sys.stdin)")
    Path("measure.py").write_text(f"measure = lambda level: level + 1\n{program}")
    request = example("docs/command-and-replay.md", '"is_stock"')
    assert subprocess.check_output([sys.executable, "measure.py"], input=request, text=True) == '{"time": 7}\n'

    Path("measure.py").write_text(Path("measure.py").read_text() + "json.dump(request, open('request', 'w'))")
    device = swapped(example("docs/command-and-replay.md", "[devices.rig]"), {"192.0.2.7": "127.0.0.1"})
    assert run(SMALL | QUICK | tomllib.loads(device)).result.verdict == "improved"
    assert json.loads(Path("request").read_text()).keys() == json.loads(request).keys()


def test_a_replay():

    rows = [(x, shared, *[x + shared] * 3) for x in range(16, 257, 16) for shared in (0, 1)]
    columns = ["block_size_x", "use_shmem", "rep1_ms", "rep2_ms", "rep3_ms"]
    pd.DataFrame(rows, columns=columns).to_csv("convolution.csv.gz", index=False)
    table = tomllib.loads(example("docs/command-and-replay.md", "[devices.gpu]"))
    assert run(table | {"optimizer": {"name": "grid"}}).result.knobs == {"block_size_x": 16, "use_shmem": 0}


def test_several_benches():
    problem = {"knobs": {"io_percent": {"low": 30, "high": 100}}, "goal": {"minimize": "power"}}
    benches = tomllib.loads(swapped(example("docs/overnight.md", "[benches.left"), {"serial": "state"}))
    table = problem | QUICK | benches | {"devices": {"phone": {"driver": "sim", "model": "phone"}}}
    assert {each.bench for each in run(table).runs} == {"left", "right"}
