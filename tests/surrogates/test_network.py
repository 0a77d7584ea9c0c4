import numpy as np
import pytest
from scipy.optimize import approx_fprime

from benchmarks.law_devices import chip_data
from benchmarks.regulator import regulator_data
from labagent.surrogates.base import Flattening
from labagent.surrogates.network import Network
from labagent.surrogates.rows import Rows
from labagent.surrogates.shared_fit import fit_shared, peak_error
from labagent.surrogates.unlike import unlike_parts


@pytest.mark.parametrize("smooth", [True, False])
def test_gradients_match_finite_differences(smooth):
    rng = np.random.default_rng(0)
    first, *rest = (layer.astype(float) for layer in Network.random([3, 5, 4, 2], rng, smooth=smooth).layers)
    inputs, weights, tape = rng.normal(size=(6, 3)), rng.normal(size=(6, 2)), []
    Network([first, *rest], smooth)(inputs, tape)
    by_layer, by_input = Network([first, *rest], smooth).backward(tape, weights)

    def total(layer, inputs):
        return (Network([layer.reshape(first.shape), *rest], smooth)(inputs.reshape(6, 3)) * weights).sum()

    assert by_layer[0].ravel() == pytest.approx(approx_fprime(first.ravel(), lambda x: total(x, inputs)), abs=1e-6)
    assert by_input.ravel() == pytest.approx(approx_fprime(inputs.ravel(), lambda x: total(first, x)), abs=1e-6)


def test_flattening_keeps_the_order_shrinks_a_long_tail_and_can_be_undone():
    merit = np.sort(-np.random.default_rng(0).lognormal(0, 3, 1000))
    flattening = Flattening.of(merit)
    assert (np.diff(flattening(merit)) > 0).all()
    assert np.ptp(flattening(merit)) < 15 < 1000 < np.ptp(merit)
    assert flattening.undo(flattening(merit)) == pytest.approx(merit)


def test_a_part_is_modelled_better_beside_the_others_and_the_faulty_one_is_found():
    data = chip_data(4500)
    rows, test = Rows.of(data), Rows.of(chip_data(18_000)).on_part(0)
    together, alone = fit_shared(rows, effort=0.5), fit_shared(rows.on_part(0), effort=0.5)
    assert peak_error(together, test, together.flattening) < 0.6 * peak_error(alone, test, together.flattening)
    assert list(unlike_parts(together, rows, data.parts)) == ["7"]


@pytest.mark.parametrize("fault", [None, "dead", "noisy", "miswired"])
def test_only_a_faulty_part_is_unlike_the_rest(fault):
    data = regulator_data(4000)
    own = data.part == 2
    if fault == "dead":
        data.target[own] = np.random.default_rng(0).permutation(data.target[own])
    if fault == "miswired":
        data.inputs.loc[own, "trim"] = data.inputs["trim"][own] ^ 64
    if fault == "noisy":
        data.target[own] *= np.random.default_rng(0).lognormal(0, 0.15, own.sum())
    rows = Rows.of(data)
    assert list(unlike_parts(fit_shared(rows, effort=0.4), rows, data.parts)) == (["lot B/1"] if fault else [])
