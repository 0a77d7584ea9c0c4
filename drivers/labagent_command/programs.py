"""Finding and running a campaign's own programs."""

import os
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import CompletedProcess

from labagent.clock import Clock
from labagent.errors import InputError
from labagent.process import run_process
from labagent_command.orphans import GRACE_SECONDS, Orphanage

_INTERPRETER = re.compile(r"python[\d.]*|py|sh|bash")


class Programs:
    """They run in `folder`, with `env` added to labagent's own environment."""

    def __init__(self, folder: Path, env: Mapping[str, str], clock: Clock) -> None:
        self.orphanage = Orphanage(folder)
        self._folder, self._clock, self._has_own_path = folder, clock, "PATH" in env
        # A program that fails may print its environment, and notification URLs hold passwords.
        self._env = {name: value for name, value in os.environ.items() if name != "LABAGENT_NOTIFY"} | dict(env)

    def run(self, words: Sequence[str], request: str, timeout: float) -> CompletedProcess[str]:
        command = [self.locate(words), *words[1:]]
        try:
            with self.orphanage.watch() as register:
                ended = run_process(
                    self._clock,
                    command,
                    timeout,
                    stdin=request + "\n",
                    cwd=self._folder,
                    env=self._env,
                    grace=GRACE_SECONDS,
                    on_start=register,
                )
        except OSError as error:
            raise InputError(
                f"'{words[0]}' cannot be started: {error.strerror}; if it is a script, put its interpreter first"
            ) from None
        return CompletedProcess(words, ended.returncode, ended.stdout, ended.stderr)

    def locate(self, words: Sequence[str]) -> str:
        """The program's path. Raises InputError if it is missing, or the script that it is to interpret."""
        program, script, *_ = (*words, "")
        if _is_interpreter(program) and script.endswith((".py", ".sh")) and not (self._folder / script).is_file():
            raise InputError(f"there is no '{script}' in {self._folder}; correct its path")
        if program == "python" and not self._has_own_path:
            return sys.executable
        local = self._local(program)
        search = os.pathsep.join(str(self._folder / folder) for folder in os.get_exec_path(self._env))
        if found := (Path(program).name == program and shutil.which(program, path=search)) or shutil.which(local):
            return str(found)
        if local.is_file():
            raise InputError(f"{local} is not executable; make it so, or put its interpreter first")
        raise InputError(
            f"there is no program '{program}' on the PATH or in {self._folder}; "
            "install it or give its path, with each argument as an item of its own"
        )

    def home_of(self, words: Sequence[str]) -> Path:
        """The user's own program or script; for a general tool such as make, the folder that it works in."""
        files = (self._local(word) for word in words[:2] if not _is_interpreter(word))
        return next(filter(os.path.isfile, files), self._folder).resolve()  # Path.is_file raises for a long `-c` text

    def _local(self, word: str) -> Path:
        return self._folder / os.path.expanduser(word)  # noqa: PTH111 (Path raises for an unknown user)


def _is_interpreter(program: str) -> bool:
    return bool(_INTERPRETER.fullmatch(Path(program).name.removesuffix(".exe")))
