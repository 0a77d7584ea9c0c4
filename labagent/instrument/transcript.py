"""Every byte that went to or came from a bench's instruments, in one file."""

import logging
import threading
from datetime import datetime
from typing import TextIO

from labagent.driver import Context
from labagent.run import DEFAULT_BENCH

FILE_NAME = "transcript.log"
log = logging.getLogger(__name__)
_writing = threading.Lock()  # the devices share the file


class Transcript:
    def __init__(self, context: Context) -> None:
        self._path = context.folder and context.folder / FILE_NAME
        self._device = context.name if context.bench == DEFAULT_BENCH else f"{context.bench}.{context.name}"
        self._file: TextIO | None = None

    def sent(self, data: bytes) -> None:
        self._write(">", _escaped(data))

    def received(self, data: bytes) -> None:
        self._write("<", _escaped(data))

    def note(self, text: str) -> None:
        self._write("#", " ".join(text.split()))

    def close(self) -> None:
        file, self._file = self._file, None
        if file:
            try:
                file.close()
            except OSError as error:
                self._give_up(error)

    def _write(self, mark: str, text: str) -> None:
        if not self._path or not text:
            return
        now = datetime.now().isoformat(timespec="milliseconds")
        try:
            with _writing:
                self._file = self._file or self._path.open("a", encoding="utf-8", buffering=1)
                self._file.write(f"{now} {self._device} {mark} {text}\n")
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        """A full disk must not keep an output from being switched off."""
        if self._path:
            log.warning("%s: the transcript ends here: %s", self._device, error)
        self._path = None


def _escaped(data: bytes) -> str:
    return data.decode("latin-1").encode("unicode_escape").decode()
