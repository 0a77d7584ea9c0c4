import shutil
from pathlib import Path

import labagent_fan
import pytest
from labagent_fan.controller import Controller

from labagent.conformance import CHECKS


@pytest.fixture
def campaign(tmp_path):
    return shutil.copy(Path(labagent_fan.__file__).with_name("fan.toml"), tmp_path)


@pytest.mark.parametrize("check", CHECKS)
def test_the_driver_keeps_its_contract(dry_lab, campaign, tmp_path, check):
    dry_lab.conform(campaign, check, observe=Controller(tmp_path / "fan.json").registers)


def test_the_campaign_finds_the_limit(dry_lab, campaign):
    def measure(knobs, conditions):
        return {"loudness": knobs["duty"], "temperature": 105 - knobs["duty"]}

    dry_lab.validate(campaign)
    assert 40 <= dry_lab.call(campaign, measure).result.knobs["duty"] <= 45
