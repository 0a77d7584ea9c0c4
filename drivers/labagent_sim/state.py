"""A simulated device's memory, which outlives the process as a real device's does."""

import json
from pathlib import Path
from typing import Any

from labagent.errors import BenchFault, InputError
from labagent_sim.control import Values


class StateFile:
    """A JSON object of the values that differ from the factory's. With none, there is no file."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def read(self) -> dict[str, Any]:
        try:
            values = json.loads(self.path.read_text(encoding="utf-8-sig"))
        except FileNotFoundError:
            return {}
        except OSError as error:
            raise InputError(f"state: cannot read {self.path}: {error.strerror}; name another file") from None
        except (ValueError, RecursionError):
            values = None
        if not isinstance(values, dict):
            raise InputError(f"state: {self.path} is not a JSON object of knobs; name another file")
        return values

    def write(self, values: Values) -> None:
        """Atomic, but not synced: a power cut would reset a real device too."""
        draft = self.path.with_name(f".{self.path.name}.draft")
        try:
            if values:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                draft.write_text(json.dumps(values), encoding="utf-8")
                draft.replace(self.path)
            else:
                self.path.unlink(missing_ok=True)
        except OSError as error:
            raise BenchFault(f"cannot write {self.path}: {error.strerror}", blameless=True) from None
