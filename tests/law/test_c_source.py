import ctypes
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from labagent import Law
from labagent.knob import Condition, Knob
from labagent.law.c_source import c_source
from labagent.law.training import Options, train_law
from labagent.space import Space
from labagent.tables.dataset import Dataset

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
UNKNOWN = 1e308
AWKWARD = 'a "b" */ ??/ \\ µ\n'


def compiled(source, folder, libraries=("-nostdlib",)):
    """Without the standard library, and with warnings as errors."""
    (folder / "law.c").write_text(source, encoding="ascii")
    flags = ["-std=c99", "-O2", "-Wall", "-Wextra", "-pedantic", "-Werror", "-shared", "-fPIC", "-Wl,-z,defs"]
    subprocess.run(["cc", *flags, "-fno-stack-protector", "law.c", "-o", "law.so", *libraries], cwd=folder, check=True)
    return ctypes.CDLL(str(folder / "law.so"))


def ask(library, law, subject, case):
    """The setting, or the error code."""
    numbers = [
        UNKNOWN if each.name not in case else each.labels.index(case[each.name]) if each.labels else case[each.name]
        for each in law.sensors
    ]
    setting = (ctypes.c_double * len(law.knobs))()
    if code := library.law_answer(subject, (ctypes.c_double * len(numbers))(*numbers), setting):
        return code
    return {
        name: levels[int(value)] if isinstance(levels[0], str) else value
        for (name, levels), value in zip(law.menu.levels.items(), setting, strict=True)
    }


def assert_same(law, library, count=1500):
    rng, space = np.random.default_rng(0), Space(law.conditions)
    whom = [*({"part": part} for part in law.parts), {"across": "mean"}, {"across": "worst"}]
    for point in rng.uniform(-0.1, 1.1, (count, len(space))):
        case = {name: value for name, value in space.decode(point).items() if rng.random() < 0.85}
        subject = int(rng.integers(len(whom)))
        assert ask(library, law, subject, case) == law(case, **whom[subject])


def test_c_gives_the_same_settings_as_python_and_refuses_the_same(chip_law, tmp_path):
    library = compiled(c_source(chip_law), tmp_path)
    assert_same(chip_law, library, 5000)
    assert ask(library, chip_law, 0, {"c1": 0, "c3": 1.5}) == 3
    assert ask(library, chip_law, 0, {"c1": float("nan")}) == 1
    assert ask(library, chip_law, 6, {}) == ask(library, chip_law, -1, {}) == -1


def test_every_kind_of_knob_and_condition(regulator_trained, tmp_path):
    law, _ = regulator_trained
    assert_same(law, compiled(c_source(law), tmp_path))


@pytest.mark.parametrize(
    ("rule", "libraries"),
    [
        ("not (9 < t1 <= 11 and t7 == 1) or max(t2, t3, 2) - abs(-t4) / 2 > 12", ["-nostdlib"]),
        ("(t1 % 3 if t2 // 4 != 2 else sqrt(t3) ** 1.5) >= round(t5 / 2)", ["-lm"]),
    ],
)
def test_a_broken_rule_falls_back_to_the_fixed_setting_in_both(chip_law, tmp_path, rule, libraries):
    law = Law(chip_law.file.model_copy(update={"rules": [rule]}))
    cases = [dict.fromkeys(law.conditions, value) for value in np.linspace(-1, 1, 50)]
    assert 0 < sum(law(case, part) != chip_law(case, part) for case in cases for part in law.parts) < 200
    assert_same(law, compiled(c_source(law), tmp_path, libraries))


def test_one_parts_answer_alone(chip_law, tmp_path):
    library = compiled(c_source(chip_law, chip_law.subject(3, None)), tmp_path)
    assert ask(library, chip_law, 0, {"c1": 0.5}) == chip_law({"c1": 0.5}, 3)


@pytest.mark.parametrize("unknown", [[], ["flag"], None], ids=["all known", "one unknown", "no conditions"])
def test_awkward_names_and_axes(tmp_path, unknown):
    knobs = {"a b": Knob(values=["x", AWKWARD]), "A-b": Knob(values=[False, True]), "one": Knob(low=3, high=3)}
    conditions = {
        "f (Hz)": Condition(low=1.0, high=1e4, log=True),
        "flag": Condition(values=[False, True]),
        "still": Condition(values=[25]),
        "corner": Condition(values=[-40, 25, 125]),
    }
    space = Space(knobs | conditions)
    inputs = pd.DataFrame(space.columns(space.sample(np.random.default_rng(0), 300), list(space.knobs)))
    target = np.where(inputs["a b"] == "x", 1, -1) * np.log(inputs["f (Hz)"].to_numpy() / 100)
    data = Dataset(knobs, conditions, inputs, target, "y", False, [AWKWARD], np.zeros(300, int))
    data = replace(data, conditions={}) if unknown is None else data
    law, _ = train_law(data, Options(effort=0.05, model="shared", unknown=unknown or []))
    library = compiled(c_source(law), tmp_path)
    assert_same(law, library, 200)
    assert ctypes.c_char_p.in_dll(library, "law_part_names").value.decode() == AWKWARD
    if unknown is not None:
        assert [law({"f (Hz)": hertz})["a b"] for hertz in (2, 5000)] == [AWKWARD, "x"]


def test_the_end_of_a_range_may_come_as_a_single_precision_number(chip_law, tmp_path):
    conditions = chip_law.conditions | {"c1": Knob(low=0.9, high=1.1)}
    law = Law(chip_law.file.model_copy(update={"conditions": conditions}))
    library = compiled(c_source(law, 0), tmp_path)
    for end in (0.9, 1.1):
        single = np.float32(end)
        answers = [law({"c1": value}, 1) for value in (single, float(single))]
        assert answers == [ask(library, law, 0, {"c1": float(single)})] * 2 == [law({"c1": end}, 1)] * 2
    assert ask(library, law, 0, {"c1": 1.10001}) == 1
