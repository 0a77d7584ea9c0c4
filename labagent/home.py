"""The per-user folder, and writes that survive a power cut."""

import contextlib
import os
from pathlib import Path

import platformdirs


def home(subfolder: str) -> Path:
    """A folder for state that belongs to devices rather than to a campaign. LABAGENT_HOME moves it."""
    root = Path(os.environ.get("LABAGENT_HOME") or platformdirs.user_state_dir("labagent"))
    root.mkdir(0o700, parents=True, exist_ok=True)  # the ledger holds `env` values
    (root / subfolder).mkdir(parents=True, exist_ok=True)
    return root / subfolder


def write_whole(path: Path, content: bytes) -> None:
    """Readers, and whoever comes after a crash, see the old file or all of the new one."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        with contextlib.suppress(OSError):  # the new name must be on disk too; Windows opens no folder
            os.fsync(folder := os.open(path.parent, os.O_RDONLY))
            os.close(folder)
    finally:
        draft.unlink(missing_ok=True)
