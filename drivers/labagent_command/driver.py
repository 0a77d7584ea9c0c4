"""The `command` driver: one run of a program is one run of the campaign."""

import json
import shlex
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StrictBool

from labagent.driver import Context, Driver, Identity, Snapshot
from labagent.errors import InputError
from labagent.knob import is_number
from labagent.run import DEFAULT_BENCH, Metrics, Run
from labagent.schema import Seconds, Table, within
from labagent.space import Setting
from labagent_command.programs import Programs
from labagent_command.reply import metrics_of, raise_if_failed

LONGEST_RESTORE = 300.0  # nothing interrupts a restore


def _word(word: object) -> object:
    if isinstance(word, str) and "\0" in word:
        raise ValueError("may not hold a NUL character")
    return str(word) if is_number(word) else word


def _words(command: object) -> object:
    if isinstance(command, str):
        raise ValueError(f"should be a list with one item per word, like {json.dumps(command.split())}")
    return command


Word = Annotated[str, BeforeValidator(_word)]
CommandLine = Annotated[list[Word], BeforeValidator(_words), Field(min_length=1)]


class CommandTable(Table):
    command: CommandLine
    restore: CommandLine | None = None
    timeout: Annotated[Seconds, Field(gt=0)] = 3600.0
    env: dict[Annotated[Word, Field(pattern="^[^=]+$")], Word] = Field(default_factory=dict)
    lock: StrictBool | Annotated[str, Field(min_length=1)] = True
    """Or the name under which campaigns with different programs share one rig."""


class Command(Driver[CommandTable]):
    Config = CommandTable
    address_keys = ("timeout", "lock")
    takes_rest = True

    def __init__(self, config: CommandTable, context: Context) -> None:
        super().__init__(config, context)
        if config.restore and config.lock is False:
            raise InputError("lock: a rig that needs restoring cannot be shared; remove lock = false")
        self._programs = Programs(context.problem.base.resolve(), config.env, context.clock)
        self._rig = self._default_rig() if config.lock is True else config.lock
        self._metrics: Metrics = {}

    def inlined(self) -> dict[str, Any]:
        return {"lock": self._rig}

    def reads(self) -> None:
        return None

    def describe(self, run: Run) -> list[str]:
        last = [shlex.join(self.config.restore)] if self.config.restore else []
        return [f"{shlex.join(self.config.command)} <<< {_request(run)}", *last]

    def open(self) -> Identity:
        return Identity(f"command:{self._rig}" if self._rig else None)

    def snapshot(self) -> Snapshot:
        """The programs are looked for here, not in `open`: a restore must go ahead when the measuring one is gone."""
        for key, words in (("command", self.config.command), ("restore", self.config.restore)):
            if words:
                with within(key):
                    self._programs.locate(words)
        return {}

    def stock(self, snapshot: Snapshot) -> Setting | None:
        """A goal that needs a stock which no knob declares leaves it to the program's own defaults."""
        problem = self.context.problem
        has_knobs = not problem.knobs.keys().isdisjoint(self.names)
        return None if has_knobs and problem.goal.needs_stock and not problem.declared_stock else {}

    def prepare(self, snapshot: Snapshot) -> None:
        self._programs.orphanage.end_orphans()

    def work(self, run: Run) -> None:
        self._metrics = {}
        with within("command"):
            ended = self._programs.run(self.config.command, _request(run), self.config.timeout)
        self._metrics = metrics_of(ended, self.context.problem)

    def read(self) -> Metrics:
        return self._metrics

    def restore(self, snapshot: Snapshot) -> None:
        self._programs.orphanage.end_orphans()
        if self.config.restore:
            request = json.dumps({"knobs": self.context.problem.declared_stock})
            with within("restore"):
                ended = self._programs.run(self.config.restore, request, min(self.config.timeout, LONGEST_RESTORE))
            raise_if_failed(ended)

    def safe(self, snapshot: Snapshot, emergency: bool) -> str | None:
        if self.config.restore:
            return None
        return f"{self.context.name} has no restore program: whatever its command changed stays changed"

    def _default_rig(self) -> str:
        """One program drives one rig, but for benches that a campaign declares apart."""
        program, bench = self._programs.home_of(self.config.command), self.context.bench
        return str(program) if bench == DEFAULT_BENCH else f"{program} on bench {bench}"


def _request(run: Run) -> str:
    return json.dumps({"knobs": run.knobs, "conditions": run.conditions, "run": run.number, "is_stock": run.is_stock})
