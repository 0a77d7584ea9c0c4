"""The noise-free answers, for tests and benchmarks. No campaign reads them."""

from dataclasses import asdict
from typing import Any

from labagent.policy import WEIGHT_RANGE
from labagent.run import Metrics
from labagent_sim.control import Values
from labagent_sim.models import ModelName, PolicyName, model_of


def truth(
    model: ModelName, part: str | int, knobs: Values, conditions: Values, policy: PolicyName = "governor"
) -> Metrics:
    """The metrics of one run. Knobs left out are at stock, so `{}` is the built-in governor."""
    device = model_of(model, policy)
    measurements = device.measure(str(part), {**knobs, **conditions})
    return measurements | device.derive(measurements)


def knob_tables(model: ModelName, policy: PolicyName = "governor") -> dict[str, dict[str, Any]]:
    """Every knob of a model, as a campaign's `knobs`. A learned policy's weights have no stock."""
    controls = model_of(model, policy).knobs
    tables = {
        name: {
            key: list(value) if key == "values" else value
            for key, value in asdict(control).items()
            if value is not None
        }
        for name, control in controls.items()
    }
    if policy == "governor":
        return tables
    low, high = WEIGHT_RANGE
    return {name: {"low": low, "high": high, "group": table["group"]} for name, table in tables.items()}
