"""Reads the manual's code blocks, so that tests run what the pages really say."""

import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

from typer.testing import CliRunner

from labagent.cli import app

ROOT = Path(__file__).parents[2]
PAGES = [
    path.relative_to(ROOT).as_posix()
    for pattern in ("README.md", "docs/*.md", "benchmarks/*/README.md")
    for path in sorted(ROOT.glob(pattern))
]


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page):
    """Those that hold code. Output and diagrams are marked `text`, or not at all."""
    found = re.findall(r"^ *```(\w*)\n(.*?)^ *```", text_of(page), re.DOTALL | re.MULTILINE)
    return [textwrap.dedent(block) for language, block in found if language not in ("", "text")]


def example(page, words):
    """The page's one block that holds these words.

    Give both as literals: test_pages.py reads these calls from the tests' source, to find blocks that none runs.
    """
    found = [block for block in blocks(page) if words in block]
    assert len(found) == 1, f"{len(found)} blocks of {page} hold {words!r}"
    return found[0]


def swapped(text, changes):
    """With a loopback address, or a smaller size, in place of the page's. Each must be there to be replaced."""
    for old, new in changes.items():
        assert old in text, f"the example no longer says {old!r}"
        text = text.replace(old, str(new))
    return text


def typed(script):
    """As `shell`, for lines of `labagent ... [> FILE]` in the current folder, without a new Python for each."""
    said = ""
    for line in script.splitlines():
        command, _, file = line.partition(" > ")
        program, *arguments = shlex.split(command, comments=True)
        assert program == "labagent", line
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        if file:
            Path(file).write_text(done.stdout, encoding="utf-8")
        said += done.stdout
    return said


def shell(script, folder):
    """Runs it as a user with labagent's environment active would, and gives its stdout."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
