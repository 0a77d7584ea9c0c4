"""The serial driver against U-Boot on an emulated board."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from labagent import conformance
from labagent.campaign import run_campaign
from labagent.problem import Problem
from labagent.record import Record
from tests.instruments.rig import campaign

FIRMWARE = Path("/usr/lib/u-boot/qemu_arm/u-boot.bin")
WORD = 0x4100_0000
KNOBS = {"gain": {"low": 0, "high": 3}, "skew": {"low": -2, "high": 1}}


@pytest.fixture(scope="module")
def port():
    if not (shutil.which("qemu-system-arm") and FIRMWARE.exists()):
        pytest.skip("needs qemu-system-arm and u-boot-qemu; run .ci/install-instruments")
    options = f"-M virt -m 128 -nic none -display none -monitor none -serial pty -bios {FIRMWARE}".split()
    with subprocess.Popen(["qemu-system-arm", *options], stdout=subprocess.PIPE, text=True) as qemu:
        try:
            path = re.search(r"/dev/pts/\d+", qemu.stdout.readline())[0]
            with Path(path).open("rb", buffering=0):  # QEMU looks for a new listener only once a second
                yield path
        finally:
            qemu.kill()


def board(port, **table):
    fields = {"gain": {"address": WORD, "bits": "1:0"}, "skew": {"address": WORD, "bits": "13:8", "signed": True}}
    keys = {"port": port, "profile": "u-boot", "set": fields, "read": {"word": {"address": WORD}}}
    return {"board": {"driver": "serial"} | keys | table}


def test_a_campaign_sets_its_fields_and_nothing_else(port, rig, tmp_path):
    marks = rig(
        board(port, prepare=[f"mw.l {WORD:x} a5a5c1f1", f"mw.l {WORD + 4:x} 0"], set={"x": "echo {value}"}),
        knobs={"x": {"values": [1]}},
    )
    marks.measure(x=1)
    marks.close()
    table = campaign(board(port), KNOBS, optimizer={"name": "grid"}, budget={"runs": 40, "pairs": 2})
    assert run_campaign(Problem(table), tmp_path / "out").knobs == {"gain": 0, "skew": 0}
    runs = Record.load(tmp_path / "out").runs
    assert len({tuple(run.knobs.values()) for run in runs}) == 16
    for run in runs:
        assert run.metrics["word"] == 0xA5A5_C0F0 | run.knobs["gain"] | (run.knobs["skew"] & 63) << 8
    after = rig(board(port, read={"next": {"address": WORD + 4}}), knobs=KNOBS)
    assert after.findings.stock == {"gain": 1, "skew": 1} and after.measure(gain=0, skew=0) == {"next": 0}
    assert after.findings.devices["board"].identity.build.startswith("U-Boot 20")


def test_a_real_reset_is_noticed_and_the_knobs_are_written_again(port, rig):
    bench = rig(board(port, prepare=["setenv mark 7"], read={"mark": "printenv mark"}), knobs=KNOBS)
    bench.measure(gain=2, skew=-1)
    terminal = bench.bench._slots[0].driver.link.terminal
    terminal.type(f"mw.l {WORD:x} 0; reset\n", 0)
    assert terminal.wait_for(lambda: "autoboot" in terminal.text, 60)
    assert bench.attempt(gain=2, skew=-1).status == "fault"
    outcome = bench.attempt(gain=2, skew=-1)
    assert (outcome.applied, outcome.metrics) == ({"gain": 2, "skew": -1}, {"mark": 7})


def test_a_step_may_reset_the_board(port, rig):
    table = board(port, prepare=["setenv mark 7", {"reset": "reset"}], read={"mark": "echo 1${{mark}}"})
    assert rig(table, knobs=KNOBS).measure(gain=2, skew=-1) == {"mark": 1}


@pytest.mark.parametrize("check", conformance.CHECKS)
def test_it_conforms(port, check):
    conformance.verify(campaign(board(port), KNOBS), check)
