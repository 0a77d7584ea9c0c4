"""Rooted Android phones, over adb."""

from labagent.plugins import Catalogue, hookimpl


@hookimpl
def labagent_drivers() -> Catalogue:
    return {"adb": "labagent_adb.driver:AdbDriver"}


@hookimpl
def labagent_inspectors() -> Catalogue:
    return {"adb": "labagent_adb.starter:campaign_for"}


@hookimpl
def labagent_exports() -> Catalogue:
    return {"sh": "labagent_adb.export:shell_script", "init-rc": "labagent_adb.export:init_rc"}
