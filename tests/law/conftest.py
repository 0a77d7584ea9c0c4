from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks import regulator
from labagent import Law
from labagent.law.training import Options, train_law


@pytest.fixture(scope="session")
def chip_law_path():
    """Trained on the chip's parts 1, 3, 4 and 7 by the first version of the file format."""
    return Path(__file__).parents[2] / "fixtures" / "law-v1.law"


@pytest.fixture(scope="session")
def chip_law(chip_law_path):
    return Law.load(chip_law_path)


@pytest.fixture(scope="session")
def regulator_trained():
    """Every kind of knob and condition, a minimised target, and a rule that the optimum often breaks."""
    data = replace(regulator.regulator_data(5000, parts=regulator.PARTS[:2]), rules=["mode == 'pwm' or drive < 5"])
    return train_law(data, Options(effort=0.4, spec=500))
