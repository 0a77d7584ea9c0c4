"""The hooks. Every labagent command may load this module, so it names its classes without importing them."""

from pathlib import Path

from labagent.plugins import Catalogue, Notice, hookimpl


@hookimpl
def labagent_drivers() -> Catalogue:
    return {"fan": "labagent_fan.driver:Fan"}


@hookimpl
def labagent_optimizers() -> Catalogue:
    return {"climb": "labagent_fan.optimizer:Climb"}


@hookimpl
def labagent_examples() -> Catalogue:
    return {"fan": Path(__file__).with_name("fan.toml")}


@hookimpl
def labagent_exports() -> Catalogue:
    return {"markdown": "labagent_fan.reporter:as_markdown"}


@hookimpl
def labagent_notice(notice: Notice) -> None:
    if notice.kind == "finished":
        from labagent_fan.reporter import write_summary

        write_summary(notice.folder)
