"""Finding the parts that are unlike the rest, which are most likely faulty."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from labagent.knob import Floats
from labagent.surrogates.rows import Rows
from labagent.surrogates.shared import SharedNetwork

CASES, PROBES = 8, 3000
MIN_PARTS = 3
MIN_PARTS_FOR_SHAPE = 5  # among fewer, two that happen to agree make a sound third look odd
DEVIATIONS = 3.5
MAD_TO_DEVIATION = 1.48
MIN_SHORTFALL = 0.22  # on the flattened scale, where the top is 1.4 above a typical reading
MIN_DIFFERENCE = 0.8  # in standard deviations of the response
MIN_SCATTER = 0.03


def unlike_parts(network: SharedNetwork, rows: Rows, names: Sequence[str]) -> dict[str, str]:
    """Each such part, with the reason. Parts are compared at the same inputs, however each was sampled."""
    if len(names) < MIN_PARTS:
        return {}
    rng = np.random.default_rng(0)
    probes = np.tile(rows.points[rng.integers(len(rows), size=PROBES)], (CASES, 1, 1))
    probes[..., rows.knob_count :] = probes[0, :CASES, None, rows.knob_count :].copy()
    points = probes.reshape(CASES * PROBES, -1)
    flat = np.array([network.flat(points, np.tile(traits, (len(points), 1))) for traits in network.traits])
    peaks = flat.reshape(len(names), CASES, PROBES).max(axis=2).mean(axis=1)
    shapes = (flat - flat.mean(axis=1, keepdims=True)) / (flat.std(axis=1, keepdims=True) + network.error)
    distances = np.sqrt(np.mean((shapes - np.median(shapes, axis=0)) ** 2, axis=1))
    scatter = np.array([_scatter(network, rows.on_part(part), rng) for part in range(len(names))])
    signs = {
        "its best readings fall far short of the other parts'": _stands_out(-peaks, MIN_SHORTFALL),
        "it responds to the knobs and conditions in a way of its own": (len(names) >= MIN_PARTS_FOR_SHAPE)
        & (distances > max(MIN_DIFFERENCE, 2.2 * float(np.median(distances)))),
        "its readings scatter far more than the other parts'": _stands_out(
            scatter, max(MIN_SCATTER, 1.5 * float(np.median(scatter)))
        ),
    }
    reasons = {name: [sign for sign, shown in signs.items() if shown[part]] for part, name in enumerate(names)}
    unlike = {name: found[0] for name, found in reasons.items() if found}
    return unlike if len(unlike) < len(names) / 2 else {}


def _scatter(network: SharedNetwork, rows: Rows, rng: np.random.Generator) -> float:
    some = rows.take(rng.permutation(len(rows))[:PROBES])
    errors = network.flattening(network.predict(some.points, some.parts)) - network.flattening(some.merit)
    return float(np.abs(errors).mean())


def _stands_out(values: Floats, least: float) -> NDArray[np.bool_]:
    excess = values - np.median(values)
    return np.asarray(excess > max(least, DEVIATIONS * MAD_TO_DEVIATION * float(np.median(np.abs(excess)))))
