"""Checks that a driver keeps the contract in `labagent.driver`. With pytest:

    @pytest.mark.parametrize("check", conformance.CHECKS)
    def test_conforms(check):
        conformance.verify("small-campaign.toml", check)

The driver is found as in any campaign, through its entry point. The checks write to the campaign's one device,
inside the knobs' ranges, and put it back.
"""

import tempfile
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from labagent.conformance.checks import CHECKS
from labagent.conformance.trial import Observer, Trial, Violation
from labagent.errors import InputError, suggest
from labagent.problem import Problem

__all__ = ["CHECKS", "Violation", "verify"]


def verify(
    campaign: Problem | Mapping[str, Any] | str | PathLike[str],
    *checks: str,
    observe: Observer = lambda: None,
) -> None:
    """Run the named checks, or all of them, and raise Violation at the first that fails.

    `observe` reads the device's state without the driver, and so catches one that is wrong about its own device.
    """
    problem = Problem.load(campaign)
    if len(problem.devices) != 1:
        raise InputError(f"devices: the conformance checks take one device, not {len(problem.devices)}")
    for name in checks or CHECKS:
        if name not in CHECKS:
            raise InputError(f"unknown check '{name}'; {suggest(name, CHECKS)}")
        with tempfile.TemporaryDirectory() as folder:
            trial = Trial(problem, observe, Path(folder))
            try:
                with trial.guarded():
                    CHECKS[name](trial)
            except InputError:
                raise
            except Exception as error:
                cause = error if isinstance(error, Violation) else f"it raised {error!r}"
                raise Violation(f"{name}: {cause}") from error
