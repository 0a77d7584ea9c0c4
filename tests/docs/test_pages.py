"""Every code block of the manual is run by some test, but for the few at the end of this file."""

import argparse
import ast
import importlib.util
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest
import typer.main

import labagent.cli
import labagent_dask.cli
from tests.docs.manual import PAGES, ROOT, blocks, example, swapped, text_of

APPS = {"labagent": labagent.cli.app, "labagent-dask": labagent_dask.cli.app}
every_page = pytest.mark.parametrize("page", PAGES)


def commands(page, program):
    """What follows the program's name, in blocks and in the text."""
    code = [*blocks(page), *re.findall(r"(?<!`)`([^`\n]+)`", text_of(page))]
    return re.findall(rf"(?:^|/|&& ){program} ([^#>&\n]+)", "\n".join(code), re.MULTILINE)


def is_benchmark(block):
    return all(line.startswith(("python -m benchmarks.", "pip install ")) for line in block.splitlines())


@pytest.fixture(scope="module")
def taken():
    """The page and the words of every call of `example` in the tests."""
    sources = (path.read_text(encoding="utf-8") for path in ROOT.glob("tests/**/*.py"))
    nodes = (node for source in sources if "docs.manual" in source for node in ast.walk(ast.parse(source)))
    calls = (node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) == "example")
    return [[ast.literal_eval(argument) for argument in call.args] for call in calls]


@every_page
def test_a_test_takes_each_block(page, taken):
    wanted = [words for of_page, words in taken if of_page == page]
    left = [block for block in blocks(page) if not is_benchmark(block) and not any(each in block for each in wanted)]
    assert not left, "run it in a test, with tests.docs.manual.example"


@every_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@every_page
def test_commands_and_their_options_exist(page):
    for program, app in APPS.items():
        for line in commands(page, program):
            command, words = typer.main.get_command(app), shlex.split(line)
            while words and words[0].isalpha() and hasattr(command, "commands"):
                command = command.commands[words.pop(0)]
            options = {option for each in command.params for option in each.opts + each.secondary_opts}
            assert set(re.findall(r"--[a-z-]+", " ".join(words))) <= {"--help", *options}, line


# What cannot run here is checked as far as it can be.


@every_page
def test_installing_names_real_extras(page):
    extras = tomllib.loads(text_of("pyproject.toml"))["project"]["optional-dependencies"]
    for named in re.findall(r"pip install [^`\n]*?\.\[([\w,]+)\]", text_of(page)):
        assert set(named.split(",")) <= extras.keys()


def test_ci_runs_the_readmes_test_line():
    assert example("README.md", "bin/pytest").strip() in text_of(".ci/run").splitlines()


def test_the_readmes_demo_line_is_that_with_the_demo_for_the_tests():
    """tests/core/test_cli.py runs the demo."""
    changes = {'-e ".[test]"': ".", "pytest -n 2": "labagent demo"}
    assert example("README.md", "bin/labagent demo") == swapped(example("README.md", "bin/pytest"), changes)


@every_page
@pytest.mark.filterwarnings("ignore:.*found in sys.modules")
def test_benchmarks_take_their_arguments(page, monkeypatch):
    """They run for minutes or hours, so each is stopped once it has read its command line."""
    parse = argparse.ArgumentParser.parse_args
    monkeypatch.setattr(argparse.ArgumentParser, "parse_args", lambda parser: parse(parser) and sys.exit(0))
    for line in commands(page, "python -m"):
        module, *arguments = shlex.split(line)
        assert importlib.util.find_spec(module), line
        if module.startswith("benchmarks.") and arguments:
            monkeypatch.setattr(sys, "argv", [module, *arguments])
            with pytest.raises(SystemExit, match=r"^0$"):
                runpy.run_module(module, run_name="__main__")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_unit(tmp_path):
    unit = swapped(example("docs/overnight.md", "[Service]"), {"/home/lab/venv": sys.prefix})
    (file := tmp_path / "labagent.service").write_text(unit)
    done = subprocess.run(["systemd-analyze", "verify", file], capture_output=True, text=True)
    assert done.returncode == 0 and file.name not in done.stderr, done.stderr


def test_the_windows_task_runs_what_the_unit_does():
    arguments = re.search('-Argument "(.*)"', example("docs/overnight.md", "Register-ScheduledTask"))[1]
    assert f"/labagent {arguments}\n" in example("docs/overnight.md", "[Service]")
