"""The example packages, installed by pip and used through the command line."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from labagent import plugins
from labagent.conformance import CHECKS
from tests.docs.manual import example, shell, swapped

EXAMPLE = Path(__file__).parents[2] / "examples" / "labagent-fan"
OFFLINE = ["--no-index", "--no-build-isolation", "--disable-pip-version-check"]
HOOK = "from labagent import hookimpl\n@hookimpl\ndef {}:\n    {}\n"
BROKEN = {
    "unimportable": ("import no_such_vendor_library", "no_such_vendor_library"),
    "misspelt": (HOOK.format("labagent_driver()", "return {}"), "labagent_driver"),
    "misnamed": (HOOK.format("labagent_notice(news)", "pass"), "news"),
    "raising": (HOOK.format("labagent_drivers()", "raise RuntimeError('no licence')"), "no licence"),
    "deaf": (HOOK.format("labagent_notice(notice)", "raise OSError('no printer')"), "no printer"),
    "exiting": (HOOK.format("labagent_optimizers()", "raise SystemExit('no dongle')"), "no dongle"),
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    target = tmp_path_factory.mktemp("site")
    python("pip", "install", *OFFLINE, "--target", target, EXAMPLE)
    return target


def python(*arguments, cwd=None, path=()):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, path)), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run([sys.executable, "-m", *arguments], cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def install_broken(folder):
    for name, (source, _) in BROKEN.items():
        (record := folder / f"{name}-1.dist-info").mkdir(parents=True)
        (record / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (record / "entry_points.txt").write_text(f"[labagent]\n{name} = {name}\n")
        (folder / f"{name}.py").write_text(source)
    return folder


def test_its_driver_optimizer_and_reporter_work_beside_broken_plugins(site, tmp_path):
    def labagent(*arguments):
        return python("labagent", *arguments, cwd=tmp_path, path=[broken, site])

    broken, stock = install_broken(tmp_path / "broken"), {"duty": 95, "pitch": 4}
    (tmp_path / "fan.json").write_text(json.dumps(stock))
    labagent("init", "fan")
    said = labagent("run", "fan.toml").stderr

    result = json.loads(labagent("export", "fan.campaign", "--format", "json").stdout)
    assert (result["verdict"], result["stock"]) == ("improved", stock)
    assert 57 <= result["knobs"]["duty"] <= 65
    assert json.loads((tmp_path / "fan.json").read_text()) == stock
    summary = (tmp_path / "fan.campaign" / "summary.md").read_text()
    assert f"duty = {result['knobs']['duty']} (stock: 95)" in summary
    assert labagent("export", "fan.campaign", "--format", "markdown").stdout == summary
    for name, (_, cause) in BROKEN.items():
        assert said.count(f"plugin {name} ({name}) is broken") == 1
        assert cause in said


def test_its_own_tests_pass(site, tmp_path):
    options = ["-p", "no:cacheprovider", f"--basetemp={tmp_path / 'temp'}", "-c", EXAMPLE / "pyproject.toml"]
    assert " passed" in python("pytest", *options, EXAMPLE / "tests", cwd=tmp_path, path=[site]).stdout


def test_the_guides_package(tmp_path, monkeypatch):
    (tmp_path / "labagent_dial").mkdir()
    for block in (
        example("docs/plugins.md", "# pyproject.toml"),
        example("docs/plugins.md", "# labagent_dial/__init__.py"),
        example("docs/plugins.md", "# labagent_dial/driver.py"),
        example("docs/plugins.md", "# labagent_dial/optimizer.py"),
        example("docs/plugins.md", "# dial.toml"),
        example("docs/plugins.md", "# test_dial.py"),
        example("docs/plugins.md", "# test_campaign.py"),
    ):
        (tmp_path / block.split()[1]).write_text(block)
    phone = plugins.find("example", "phone").read_text(encoding="utf-8")
    (tmp_path / "phone.toml").write_text(f'{phone}\n[optimizer]\nname = "random"\n', encoding="utf-8")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    installing = {"pip install -e": f"pip install {' '.join(OFFLINE)} --target site"}
    said = shell(swapped(example("docs/plugins.md", "labagent run dial.toml"), installing), tmp_path)
    assert re.search("^level +7 +2$", said, re.MULTILINE) and (tmp_path / "dial.txt").read_text() == "2"

    *_, last_step = re.findall("run: (.*)", example("docs/plugins.md", "runs-on:"))
    assert f"{2 + len(CHECKS)} passed" in shell(f"{last_step} test_dial.py --basetemp=temp", tmp_path)
