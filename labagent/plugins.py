"""Finding drivers, optimizers and the rest through the `labagent` entry-point group.

Each catalogue hook returns a mapping from names to objects. Text such as "package.module:Class" in place
of an object is imported only when that name is used.
"""

import functools
import logging
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

import pluggy

from labagent.errors import InputError, suggest

hookimpl = pluggy.HookimplMarker("labagent")
_hookspec = pluggy.HookspecMarker("labagent")
log = logging.getLogger(__name__)

Catalogue = Mapping[str, Any]
Kind = Literal["driver", "optimizer", "example", "export", "inspector", "sample", "reporter", "executor"]


@dataclass(frozen=True)
class Notice:
    """News of a campaign. `progress` follows a finished run, at most every few seconds."""

    kind: Literal["progress", "finished", "failed", "interrupted", "restore-failed", "restored"]
    folder: Path
    message: str


class Hooks:
    @_hookspec
    def labagent_drivers(self) -> Catalogue | None:
        """Subclasses of `Driver`."""

    @_hookspec
    def labagent_optimizers(self) -> Catalogue | None:
        """Subclasses of `Optimizer`."""

    @_hookspec
    def labagent_examples(self) -> Catalogue | None:
        """The Path of a campaign file, for `init` and `demo`. A folder of the same stem holds its other files.

        If those include a `server.py`, `demo` runs the campaign inside its context manager `serving()`.
        """

    @_hookspec
    def labagent_exports(self) -> Catalogue | None:
        """Functions `(record: Record) -> str` that give the winning setting in a format to ship."""

    @_hookspec
    def labagent_inspectors(self) -> Catalogue | None:
        """Functions `(address: str | None) -> str` that read a device and give a campaign file for it."""

    @_hookspec
    def labagent_samples(self) -> Catalogue | None:
        """Functions `(rows: int, seed: int) -> DataFrame` that give a simulated data set."""

    @_hookspec
    def labagent_reporters(self) -> Catalogue | None:
        """Functions `(subject, folder: Path) -> Path` that write a report, named for their subject:
        "campaign" (a list of Record), "surrogates" or "law"."""

    @_hookspec
    def labagent_executors(self) -> Catalogue | None:
        """Functions `(problem, address, part, folder) -> ContextManager[list[Station]]` for remote benches."""

    @_hookspec
    def labagent_notice(self, notice: Notice) -> None:
        """Hear of a campaign's progress and end. An error here is logged and harms nothing."""


@functools.cache
def manager() -> pluggy.PluginManager:
    plugins = pluggy.PluginManager("labagent")
    plugins.add_hookspecs(Hooks)
    for entry in metadata.entry_points(group="labagent"):
        name = f"{entry.name} ({entry.value})"
        try:
            plugins.register(entry.load(), name)
            plugins.check_pending()
        except (Exception, SystemExit) as error:
            if plugins.has_plugin(name):
                plugins.unregister(name=name)
            _report(name, error)
    return plugins


def catalogue(kind: Kind) -> dict[str, Any]:
    """Everything of one kind, not yet imported."""
    return {name: entry for answer in _call(f"labagent_{kind}s") for name, entry in answer.items()}


def find(kind: Kind, name: str) -> Any:
    entries = catalogue(kind)
    if name not in entries:
        raise InputError(f"unknown {kind} '{name}'; {suggest(name, sorted(entries))}")
    if not isinstance(entries[name], str):
        return entries[name]
    try:
        return pkgutil.resolve_name(entries[name])
    except Exception as error:
        raise InputError(f"the {kind} '{name}' cannot be loaded: {error}") from error


def announce(notice: Notice) -> None:
    _call("labagent_notice", notice=notice)


def _call(hook: str, **arguments: Any) -> list[Catalogue]:
    """Call the plugins one by one, so that a broken one does not stop the rest."""
    answers: list[Catalogue] = []
    for implementation in getattr(manager().hook, hook).get_hookimpls():
        try:
            answer = implementation.function(*(arguments[name] for name in implementation.argnames))
            answers.append(dict(answer or {}))
        except (Exception, SystemExit) as error:
            _report(implementation.plugin_name, error)
    return answers


def _report(plugin: str, error: BaseException) -> None:
    _warn_once(f"plugin {plugin} is broken and was skipped: {type(error).__name__}: {error}")


@functools.cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)
