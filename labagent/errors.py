"""Every error that labagent raises. The class says what happens next."""

import difflib
from collections.abc import Iterable


class LabagentError(Exception):
    exit_code = 1


class InputError(LabagentError, ValueError):
    """The user's file, argument or data is wrong. The message names the cause and the remedy."""

    exit_code = 2


class StorageError(LabagentError):
    """The journal or the ledger cannot be written."""


class BenchFault(LabagentError):
    """The bench misbehaved: reconnect and take the run again. The optimizer learns nothing.

    A fault that keeps coming back for one setting while stock reads well is blamed on that setting,
    unless it is `blameless`.
    """

    def __init__(self, message: str, *, blameless: bool = False) -> None:
        super().__init__(message)
        self.blameless = blameless


class BadSetting(LabagentError):
    """The device cannot work with this setting: record it and avoid it."""


class Unsafe(LabagentError):
    """A guard tripped: go straight to the safe state and stop everything."""


class RestoreFailed(LabagentError):
    def __init__(self, problems: list[str]) -> None:
        lines = "".join(f"\n  {problem}" for problem in problems)
        super().__init__(f"A DEVICE COULD NOT BE PUT BACK:{lines}\nMend the cause, then run `labagent restore`.")


class Interrupted(LabagentError):
    """The campaign was told to end now."""

    exit_code = 130


def suggest(name: str, valid: Iterable[str]) -> str:
    """The remedy for an unknown name: the nearest valid one, or else the choices."""
    by_lower = {choice.lower(): choice for choice in valid}
    if nearest := difflib.get_close_matches(name.lower(), by_lower, n=1):
        return f"did you mean '{by_lower[nearest[0]]}'?"
    choices = list(by_lower.values())
    if not choices:
        return "there are none to choose from"
    return "choose from " + ", ".join(choices[:20]) + (", ..." if len(choices) > 20 else "")
