import io
import subprocess
import sys

import pandas as pd
import pytest

from labagent import conformance, plugins
from labagent_sim.imperfections import Faults

EXAMPLES = ["phone", "phone-sigmoid", "phone-argmax", "chip", "chip-data"]


@pytest.mark.parametrize("check", conformance.CHECKS)
@pytest.mark.parametrize("example", EXAMPLES)
def test_the_driver_conforms(example, check, labagent_home):
    def state_files():
        return [path.read_text() for path in labagent_home.glob("sim/*")]

    conformance.verify(plugins.find("example", example), check, observe=state_files)


def test_faults_change_no_reading_and_leave_the_device_as_found(tmp_path):
    def campaign(name, faults):
        example = plugins.find("example", "chip-data").read_text(encoding="utf-8")
        file = tmp_path / f"{name}.toml"
        keys = f'state = "{name}.json"\nfaults = {{ {faults} }}\n'
        file.write_text(example.replace("runs = 2000", "runs = 80") + keys, encoding="utf-8")
        state = tmp_path / f"{name}.json"
        state.write_text('{"t2": 11}')
        labagent("run", file, "--out", tmp_path / name)
        assert state.read_text() == '{"t2": 11}'
        return pd.read_csv(io.StringIO(labagent("export", tmp_path / name, "--format", "csv")))

    calm = campaign("calm", "")
    stormy = campaign("stormy", ", ".join(f"{fault} = 0.03" for fault in Faults.model_fields))
    assert stormy.attempt.max() > calm.attempt.max() == 1
    columns = ["run", "status", "t1", "t2", "c1", "power", "y"]
    pd.testing.assert_frame_equal(stormy[columns], calm[columns])


def labagent(*arguments):
    command = [sys.executable, "-m", "labagent", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout
