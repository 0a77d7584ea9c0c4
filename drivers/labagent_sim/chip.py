"""A serial-link receiver after fabrication: seven trim registers, four operating conditions.

The registers' ranges, the conditions and the nine parts are those of Popp's thesis (Stuttgart, 2023),
which does not say what its chip is. The circuit, its constants and its specification are assumed.
Every function takes numbers or whole columns.
"""

from dataclasses import dataclass
from functools import lru_cache
from random import Random
from typing import Any

import numpy as np

from labagent_sim.control import Range, Values

REGISTERS = {
    "t1": Range(2, 13, 8),  # equaliser peaking
    "t2": Range(0, 15, 8),  # sampling phase
    "t3": Range(0, 15, 8),  # slicer threshold
    "t4": Range(0, 3, 2),  # bias current
    "t5": Range(0, 3, 1),  # termination
    "t6": Range(1, 2, 1),  # decision-feedback taps
    "t7": Range(1, 2, 1),  # gain stages
}
CONDITIONS = {
    "c1": Range(-1.0, 1.0, 0.0),  # supply, 0.9 V ± 5%
    "c2": Range(-1.0, 1.0, 0.0),  # temperature, −20 to 100 °C
    "c3": Range(-1.0, 1.0, 0.0),  # channel loss, 10 to 16 dB at the nominal rate
    "c4": Range(-1.0, 1.0, 0.0),  # data rate, 9 to 11 Gb/s
}
PARTS = tuple(str(number) for number in range(1, 10))
FAULTY_PART = "7"

SPECIFICATION = {
    "eye_height": (60.0, 15.0),  # mV
    "eye_width": (0.30, 0.05),  # unit intervals
    "return_loss": (10.0, 1.5),  # dB
    "power": (60.0, -3.0),  # mW
}
"""Each measurement's limit, and the change that counts as one unit of margin."""


@dataclass(frozen=True)
class Die:
    """How one part differs from the design."""

    transistor_speed: float
    resistance: float
    skew_ui: float
    offset_mv: float
    offset_drift_mv: float
    equaliser: float


@lru_cache(maxsize=256)
def die_of(part: str) -> Die:
    """The part of that name. The faulty one has lost two thirds of its equaliser."""
    spread = Random(f"chip {part}").normalvariate
    return Die(
        transistor_speed=spread(1, 0.05),
        resistance=spread(1, 0.06),
        skew_ui=spread(0, 0.06),
        offset_mv=spread(0, 12),
        offset_drift_mv=spread(6, 3),
        equaliser=spread(1, 0.05) * (1 / 3 if part == FAULTY_PART else 1),
    )


def measure(die: Die, values: Values) -> dict[str, Any]:
    """The four measurements, for the registers and conditions in `values`."""
    t1, t2, t3, t4, t5, taps, stages, c1, c2, c3, c4 = (values[name] for name in REGISTERS | CONDITIONS)
    supply, warmth, rate = 1 + 0.05 * c1, (313 + 60 * c2) / 313, 1 + 0.1 * c4
    bias = 0.6 + 0.2 * t4
    drive = die.transistor_speed * supply * np.sqrt(bias / warmth)

    # What the equaliser leaves of the losses at Nyquist smears each bit into the following ones.
    channel_db = (13 + 3 * c3) * np.sqrt(rate)
    amplifier_db = stages * 10 * np.log10(1 + (0.55 * rate / drive) ** 2)
    peaking_db = 1.7 * t1 * die.equaliser * np.sqrt(drive)
    residual_db = channel_db + amplifier_db - peaking_db
    smear = np.tanh(residual_db / 14)
    ohms = (41 + 7 * t5) * die.resistance * (1 + 0.3 * (warmth - 1))
    reflection = np.hypot((ohms - 50) / (ohms + 50), 0.05 * rate)
    # Feedback taps cancel a trailing tail, but not the ringing of too much peaking.
    interference = np.hypot(np.where(smear > 0, smear * 0.75**taps, smear), 1.2 * reflection)

    gain = (1.5 * drive) ** (stages - 1)
    swing_mv = 330 * supply
    amplitude_mv = swing_mv * np.tanh(gain * 560 * 10 ** (-channel_db / 40) / swing_mv)
    noise_mv = 1.1 * gain * np.sqrt(warmth / bias) * 10 ** (peaking_db / 50)
    delay_ui = die.skew_ui + rate * (0.25 + 0.05 * stages) / drive - 0.32 + 0.008 * residual_db
    phase_error_ui = np.hypot((t2 - 7.5) / 30 - delay_ui, 0.02 * taps)
    threshold_error_mv = np.abs(7 * (t3 - 7.5) * supply - gain * (die.offset_mv + die.offset_drift_mv * c2))

    # 14 standard deviations of noise span an error rate of 1e-12.
    closure_mv = 2 * threshold_error_mv + 14 * noise_mv
    height_mv = amplitude_mv * (np.cos(np.pi * phase_error_ui) - interference) - closure_mv
    width_ui = 0.95 - 2 * phase_error_ui - 0.5 * interference - closure_mv / (np.pi * amplitude_mv)
    return {
        "eye_height": np.maximum(height_mv, 0),
        "eye_width": np.maximum(width_ui, 0),
        "return_loss": -20 * np.log10(reflection),
        "power": supply * bias * (16 + 9 * stages + 0.4 * t1) + supply**2 * rate * (9 + 4 * taps) + 2 * warmth**4,
    }


def merit(measurements: Values) -> Any:
    """A soft minimum of the margins to the specification. Above 0, every limit is met."""
    margins = [(measurements[name] - limit) / unit for name, (limit, unit) in SPECIFICATION.items()]
    return -np.logaddexp.reduce(-np.array(margins))
