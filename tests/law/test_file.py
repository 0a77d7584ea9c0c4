import gzip
import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from benchmarks.law_devices import DEVICES, Truth
from labagent import InputError, Law
from labagent.law import file
from labagent.law.arena import Subject

CASE = {"c1": 0.2, "c2": -1.0, "c3": 0.5, "c4": 0}


def test_a_law_of_format_version_1_opens_and_is_still_good(chip_law):
    truth = Truth(DEVICES["chip"], ["3"])
    cases, subject = truth.cases(8), Subject("3", (0,))
    lost = truth.optima(subject, cases) - truth.merits(subject, [chip_law(case, part=3) for case in cases], cases)
    assert lost.mean() < 0.02 * np.ptp(truth.data.target)
    assert list(chip_law.file.set_aside) == ["7"]


def test_a_saved_law_gives_the_same_answers(regulator_trained, tmp_path):
    law, _ = regulator_trained
    law.save(tmp_path / "a.law")
    loaded = Law.load(tmp_path / "a.law")
    assert all(loaded(case) == law(case) for case in Truth(DEVICES["regulator"], law.parts).cases(50))


def test_loading_needs_no_heavy_library(chip_law_path):
    code = "import sys, labagent; labagent.Law.load(sys.argv[1])(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, chip_law_path], text=True).split()
    assert "numpy" in loaded
    assert not {"sklearn", "scipy", "pandas"} & set(loaded)


@pytest.mark.parametrize(
    ("conditions", "arguments", "message"),
    [
        ({"c1": 1.01}, {}, "c1 = 1.01 is outside the trained range, -1 to 1"),
        ({"c1": float("nan")}, {}, "outside the trained range"),
        ({"c1": "hot"}, {}, "c1 should be a number"),
        ({"C1": 0}, {}, "did you mean 'c1'"),
        ({}, {"part": 12}, "not trained on part '12'"),
        ({}, {"across": "median"}, "'mean' or 'worst'"),
        ({}, {"part": 1, "across": "worst"}, "not both"),
    ],
)
def test_what_the_law_does_not_know_is_refused(chip_law, conditions, arguments, message):
    with pytest.raises(InputError, match=message):
        chip_law(CASE | conditions, **arguments)


def edited(change):
    def damage(content):
        document = json.loads(gzip.decompress(content))
        change(document)
        return gzip.compress(json.dumps(document).encode(), 1)

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: b"", "is empty"),
        (lambda content: content[:5000], "cut short"),
        (lambda content: content[:-4], "cut short"),
        (lambda content: content[:9000] + bytes([content[9000] ^ 1]) + content[9001:], "is damaged"),
        (lambda content: b"t1,y\n1,2\n", "not a law file"),
        (lambda content: pickle.dumps({"version": 1}), "not a law file"),
        (lambda content: gzip.compress(b"[" * 100_000), "not a law file"),
        (edited(lambda law: law.update(version=2)), "format version 2"),
        (edited(lambda law: law.pop("levels")), "levels: is missing"),
        (edited(lambda law: law["levels"]["t1"].append(99)), "levels of 't1'"),
        (edited(lambda law: law["answers"].pop()), "5 answers for 4 parts"),
        (edited(lambda law: law["answers"][0]["policy"].pop()), "a policy does not match"),
        (edited(lambda law: law["answers"][0]["policy"][0].update(data="AAAA")), "answers.0.policy.0"),
        (edited(lambda law: law["answers"][1].update(fixed=[99] * 7)), "a fixed setting"),
        (edited(lambda law: law["part_model"].update(quirks=not law["part_model"]["quirks"])), "the part model"),
        (edited(lambda law: law.update(rules=["open('x')"])), "is damaged.*unknown function"),
    ],
)
def test_a_damaged_file_is_named_for_what_it_is(chip_law_path, tmp_path, damage, message):
    (path := tmp_path / "bad.law").write_bytes(damage(chip_law_path.read_bytes()))
    with pytest.raises(InputError, match=f"bad.law: .*{message}"):
        Law.load(path)


def test_saving_never_replaces_a_damaged_law(chip_law, chip_law_path, tmp_path):
    (path := tmp_path / "bad.law").write_bytes(damaged := chip_law_path.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"cut short.*left as it is"):
        chip_law.save(path)
    assert path.read_bytes() == damaged


def test_a_file_past_the_limit_is_refused(chip_law_path, monkeypatch):
    monkeypatch.setattr(file, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="more than 1,000 bytes"):
        Law.load(chip_law_path)


def test_a_row_of_a_data_frame_is_a_case_and_its_part(chip_law):
    row = pd.DataFrame({"device": [3], "c1": [0.5], "c2": [-1]}).iloc[0]
    assert chip_law(row[["c1", "c2"]], row["device"]) == chip_law({"c1": 0.5, "c2": -1}, "3")
    with pytest.raises(InputError, match="c1 should be a number"):
        chip_law({"c1": row.to_numpy()})


def test_a_part_is_found_as_a_spreadsheet_respells_it_unless_two_would_fit(chip_law):
    law = Law(chip_law.file.model_copy(update={"parts": ["003", "Wafer A", "07", "007"], "set_aside": {}}))
    assert [law.subject(part, None) for part in (3, "3.0", "wafer a", "007")] == [0, 0, 1, 3]
    with pytest.raises(InputError, match="not trained on part '7'"):
        law(part=7)
