"""The manual's examples. Those that need no hardware are run; the rest must at least parse."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer.main

from labagent.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def run(command, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@every_page
def test_links_lead_somewhere_and_code_parses(page):
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
    for text in blocks(page, "toml"):
        assert tomllib.loads(text)
    for text in blocks(page, "python"):
        compile(text, page.name, "exec")


@every_page
def test_commands_and_their_options_exist(page):
    for line in re.findall(
        r"(?:^|`|/|&& )labagent ([a-z][^`#>&\n]*)",
        "\n".join([*blocks(page, "sh"), *re.findall("`labagent .*?`", page.read_text(encoding="utf-8"))]),
        re.MULTILINE,
    ):
        command, words = typer.main.get_command(app), shlex.split(line)
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {option for parameter in command.params for option in parameter.opts + parameter.secondary_opts}
        assert set(re.findall(r"--[a-z-]+", " ".join(words))) <= options, line


def test_ci_calls_the_readmes_test_line():
    assert blocks("README.md", "sh")[1].strip() in (ROOT / ".ci/run").read_text().splitlines()


def test_the_readmes_campaign(tmp_path):
    assert '"verdict"' in run(["sh", "-ec", blocks("README.md", "sh")[2]], tmp_path)


def test_the_campaign_references_file(tmp_path):
    (tmp_path / "c.toml").write_text(blocks("docs/campaign.md", "toml")[0])
    assert "io_percent" in run(["labagent", "run", "c.toml"], tmp_path)


@pytest.mark.parametrize("page", ["docs/commands.md", "docs/simulator.md"])
def test_python_examples(page, tmp_path):
    run([sys.executable, "-c", blocks(page, "python")[0]], tmp_path)


def test_the_way_from_data_to_a_law(tmp_path):
    page = "docs/surrogates-and-laws.md"
    smaller = re.sub(r"--rows \d+", "--rows 450", blocks(page, "sh")[0]).replace("law train", "law train --effort 0.02")
    run(["sh", "-ec", smaller], tmp_path)
    run([sys.executable, "-c", blocks(page, "python")[0]], tmp_path)
    assert (tmp_path / "models/scores.csv").exists() and "law" in (tmp_path / "law.c").read_text()
