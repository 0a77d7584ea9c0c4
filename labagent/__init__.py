"""A hardware-in-the-loop tuner. Names are imported on first use, so that the command line starts quickly."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from labagent.driver import Driver as Driver
    from labagent.driver import Identity as Identity
    from labagent.driver import Pause as Pause
    from labagent.errors import BadSetting as BadSetting
    from labagent.errors import BenchFault as BenchFault
    from labagent.errors import InputError as InputError
    from labagent.errors import LabagentError as LabagentError
    from labagent.errors import Unsafe as Unsafe
    from labagent.law import Law as Law
    from labagent.optimizers.base import Optimizer as Optimizer
    from labagent.plugins import hookimpl as hookimpl
    from labagent.record import Record as Record
    from labagent.result import Result as Result
    from labagent.run import Run as Run
    from labagent.schema import Table as Table
    from labagent.study import Study as Study

_MODULE_OF = {
    "BadSetting": "errors",
    "BenchFault": "errors",
    "Driver": "driver",
    "Identity": "driver",
    "InputError": "errors",
    "LabagentError": "errors",
    "Law": "law",
    "Optimizer": "optimizers.base",
    "Pause": "driver",
    "Record": "record",
    "Result": "result",
    "Run": "run",
    "Study": "study",
    "Table": "schema",
    "Unsafe": "errors",
    "hookimpl": "plugins",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'labagent' has no attribute '{name}'")
    return getattr(importlib.import_module(f"labagent.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return list(_MODULE_OF)
