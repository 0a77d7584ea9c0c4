"""The `command` driver: one run of a program is one run of the campaign."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from labagent.driver import Context, Driver, Identity, Snapshot
from labagent.errors import InputError, LabagentError
from labagent.knob import is_number
from labagent.process import run_process
from labagent.run import Metrics, Run
from labagent.schema import Seconds, Table
from labagent.secrecy import hider
from labagent.space import Setting
from labagent_command.orphans import Orphanage
from labagent_command.reply import metrics_of

_INTERPRETER = re.compile(r"python[\d.]*|py|sh|bash")


def _word(word: object) -> object:
    if isinstance(word, str) and "\0" in word:
        raise ValueError("may not hold a NUL character")
    return str(word) if is_number(word) else word


def _words(command: object) -> object:
    if isinstance(command, str):
        raise ValueError(f"should be a list with one item per word, like {json.dumps(command.split())}")
    return command


Word = Annotated[str, BeforeValidator(_word)]


class CommandTable(Table):
    command: Annotated[list[Word], BeforeValidator(_words), Field(min_length=1)]
    timeout: Annotated[Seconds, Field(gt=0)] = 3600.0
    env: dict[Annotated[Word, Field(pattern="^[^=]+$")], Word] = Field(default_factory=dict)


class Command(Driver[CommandTable]):
    Config = CommandTable
    address_keys = ("timeout",)
    takes_rest = True

    def __init__(self, config: CommandTable, context: Context) -> None:
        super().__init__(config, context)
        self._folder = context.problem.base.resolve()
        # A program that fails may print its environment, and notification URLs hold passwords.
        self._env = {name: value for name, value in os.environ.items() if name != "LABAGENT_NOTIFY"} | config.env
        self._orphanage = Orphanage(self._folder)
        self._metrics: Metrics = {}

    def reads(self) -> None:
        return None

    def describe(self, run: Run) -> list[str]:
        return [f"{shlex.join(self.config.command)} <<< {_request(run)}"]

    def open(self) -> Identity:
        program, *arguments = self.config.command
        self._command = [self._locate(program), *arguments]
        script = arguments[0] if arguments and _INTERPRETER.fullmatch(Path(program).stem) else ""
        if script.endswith((".py", ".sh")) and not (self._folder / script).is_file():
            raise InputError(f"command: there is no '{script}' in {self._folder}; correct its path")
        return Identity(None)

    def stock(self, snapshot: Snapshot) -> Setting | None:
        """A goal that needs a stock which no knob declares leaves it to the program's own defaults."""
        problem = self.context.problem
        has_knobs = not problem.knobs.keys().isdisjoint(self.names)
        return None if has_knobs and problem.goal.needs_stock and not problem.declared_stock else {}

    def prepare(self, snapshot: Snapshot) -> None:
        self._orphanage.end_orphans()

    def work(self, run: Run) -> None:
        self._metrics = {}
        try:
            self._metrics = self._measure(run)
        except LabagentError as error:
            error.args = (hider(self.config.env.values())(str(error)),)
            raise

    def _measure(self, run: Run) -> Metrics:
        try:
            with self._orphanage.watch() as register:
                ended = run_process(
                    self.context.clock,
                    self._command,
                    self.config.timeout,
                    stdin=_request(run) + "\n",
                    cwd=self._folder,
                    env=self._env,
                    on_start=register,
                )
        except OSError as error:
            raise InputError(
                f"command: '{self.config.command[0]}' cannot be started: {error.strerror}; "
                "if it is a script, put its interpreter first"
            ) from None
        return metrics_of(ended, shlex.join(self.config.command), self.context.problem)

    def read(self) -> Metrics:
        return self._metrics

    def restore(self, snapshot: Snapshot) -> None:
        self._orphanage.end_orphans()

    def _locate(self, program: str) -> str:
        if program == "python" and "PATH" not in self.config.env:
            return sys.executable
        local = self._folder / os.path.expanduser(program)  # noqa: PTH111 (Path raises for an unknown user)
        search = os.pathsep.join(str(self._folder / folder) for folder in os.get_exec_path(self._env))
        if found := (Path(program).name == program and shutil.which(program, path=search)) or shutil.which(local):
            return str(found)
        if local.is_file():
            raise InputError(f"command: {local} is not executable; make it so, or put its interpreter first")
        raise InputError(
            f"command: there is no program '{program}' on the PATH or in {self._folder}; "
            "install it or give its path, with each argument as an item of its own"
        )


def _request(run: Run) -> str:
    return json.dumps({"knobs": run.knobs, "conditions": run.conditions, "run": run.number, "is_stock": run.is_stock})
