"""The bottom half of a campaign file: from device tables to drivers, with every name bound."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from labagent import plugins
from labagent.driver import Context, Driver
from labagent.errors import InputError, suggest
from labagent.problem import Problem
from labagent.run import DEFAULT_BENCH
from labagent.schema import parse, within
from labagent.secrecy import public_device

Tables = dict[str, dict[str, Any]]


def bench_tables(problem: Problem) -> dict[str, Tables]:
    """The device tables of each bench.

    `[devices]` is a bench too, unless a named bench is the same, or it is only a template for several that
    all give a key which it lacks.
    """
    if not problem.devices:
        raise InputError("devices: is missing; add a table such as [devices.rig] with a driver")
    named, additions = {}, []
    for name, bench in problem.benches.items():
        for device in bench.devices.keys() - problem.devices.keys():
            raise InputError(
                f"benches.{name}.devices.{device}: is not in [devices]; {suggest(device, problem.devices)}"
            )
        named[name] = merged(problem.devices, bench.devices)
        additions.append(
            {
                (device, key)
                for device, keys in bench.devices.items()
                for key in keys.keys() - problem.devices[device].keys()
            }
        )
    is_template = len(named) > 1 and set.intersection(*additions)
    return named if is_template or problem.devices in named.values() else {DEFAULT_BENCH: problem.devices} | named


def bindings(table: Mapping[str, Any]) -> dict[str, Any]:
    """A device's table, less its `env` values and what may change when a campaign resumes."""
    address_keys = plugins.find("driver", table["driver"]).address_keys
    return {key: value for key, value in public_device(table).items() if key not in address_keys}


def build_driver(table: Mapping[str, Any], context: Context) -> Driver[Any]:
    key = _key(context)
    with within(f"{key}.driver"):
        if not isinstance(table.get("driver"), str):
            raise InputError(f"is missing; {suggest('', sorted(plugins.catalogue('driver')))}")
        kind = plugins.find("driver", table["driver"])
    config = parse(kind.Config, {name: value for name, value in table.items() if name != "driver"}, key)
    with within(key):
        driver: Driver[Any] = kind(config, context)
    return driver


def build_drivers(tables: Tables, context: Context) -> list[Driver[Any]]:
    """One bench's drivers, validated and bound. No device is touched."""
    drivers = [build_driver(table, replace(context, name=name)) for name, table in tables.items()]
    names = [*context.problem.knobs, *context.problem.conditions]
    owners: dict[str, Driver[Any]] = {}
    for driver in drivers:
        for name in driver.sets():
            if name not in names:
                raise InputError(
                    f"{_key(driver.context)}: binds '{name}', which is no knob or condition; {suggest(name, names)}"
                )
            if owners.setdefault(name, driver) is not driver:
                raise InputError(
                    f"{_key(driver.context)}: '{name}' is bound by {owners[name].context.name} too; keep one"
                )
    unbound = [name for name in names if name not in owners]
    if unbound and not any(driver.takes_rest for driver in drivers):
        table = "knobs" if unbound[0] in context.problem.knobs else "conditions"
        raise InputError(f"{table}.{unbound[0]}: no device binds it; add set.{unbound[0]} to a device")
    for driver in drivers:
        with within(_key(driver.context)):
            driver.bind([name for name in names if name in driver.sets() or (driver.takes_rest and name in unbound)])
    _check_reads(context.problem, drivers)
    return drivers


def _check_reads(problem: Problem, drivers: list[Driver[Any]]) -> None:
    reads = [driver.reads() for driver in drivers]
    if None not in reads:
        known = [name for names in reads for name in names or ()]
        for name in sorted(problem.goal_metrics - set(known)):
            raise InputError(f"goal: no device reads '{name}'; {suggest(name, known)}")


def _key(context: Context) -> str:
    bench = f"benches.{context.bench}." if context.bench in context.problem.benches else ""
    return f"{bench}devices.{context.name}"


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key; any other value is replaced."""
    return dict(base) | {
        key: merged(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in changes.items()
    }
