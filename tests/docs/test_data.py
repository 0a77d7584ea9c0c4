"""The manual's examples of surrogates and laws, on few rows and with little effort."""

import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

from labagent import plugins
from tests.docs.manual import example, swapped, typed

HASTY = {"law train": "law train --effort 0.02"}
CALLER = '#include <stdio.h>\nint main(void) { printf("%d", peaking(0.2, -1)); }\n'


def test_the_way_from_data_to_a_law(dry_lab):
    typed(swapped(example("docs/surrogates-and-laws.md", "labagent sample"), HASTY | {"--rows 18000": "--rows 450"}))
    assert Path("models/scores.csv").exists()
    exec(example("docs/surrogates-and-laws.md", "Law.load"), names := {})

    Path("main.c").write_text(example("docs/surrogates-and-laws.md", "LAW_DECLARATIONS_ONLY") + CALLER)
    subprocess.run(["cc", "main.c", "law.c", "-lm"], check=True)
    assert int(subprocess.check_output(["./a.out"])) == names["law"]({"c1": 0.2, "c2": -1.0})["t1"]

    chip = tomllib.loads(plugins.find("example", "chip").read_text(encoding="utf-8"))
    table = chip | tomllib.loads(example("docs/surrogates-and-laws.md", 'name = "law"'))
    assert dry_lab.simulate(table, "chip", runs=20).counts["ok"]


def test_each_kind_of_source(dry_lab):
    columns = ["t1", "t2", "t3", "vdd", "temp", "peaking", "phase", "power", "x", "ch1"]
    rows = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (60, len(columns))), columns=columns)
    rows = rows.assign(die=rows.index % 2, y=rows.t1 - rows.t2 * rows.vdd, eye_height=rows.peaking * rows.phase)
    rows.to_csv("chips.csv", index=False)
    rows.to_csv("scope.csv", index=False)
    rows.to_excel("sweep.xlsx", index=False)
    campaign = {"knobs": {"t": {"low": 0, "high": 29}}, "goal": {"maximize": "y"}, "optimizer": {"name": "grid"}}
    for part in (1, 2, 3):
        record = dry_lab.call(campaign, lambda knobs, _, part=part: {"y": -abs(knobs["t"] - 9 - part)}, runs=40)
        record.folder.rename(f"chip-{part}")

    typed(swapped(example("docs/data.md", "labagent law train"), HASTY))
    assert Path("chip.law").exists() and Path("models/scores.csv").exists()
    exec(example("docs/data.md", "load_dataset("), names := {})
    assert len(names["frame"]) == len(rows)
