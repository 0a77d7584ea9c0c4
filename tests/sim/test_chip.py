import numpy as np
import pytest

from labagent import plugins
from labagent_sim import chip
from labagent_sim.truth import truth

LEVELS = [np.arange(register.low, register.high + 1) for register in chip.REGISTERS.values()]
EVERY_SETTING = dict(zip(chip.REGISTERS, np.reshape(np.meshgrid(*LEVELS), (7, -1)), strict=True))


def landscape(part="1", **conditions):
    values = EVERY_SETTING | dict.fromkeys(chip.CONDITIONS, 0.0) | conditions
    return chip.merit(chip.measure(chip.die_of(part), values))


def best_setting(merits):
    return {name: int(column[merits.argmax()]) for name, column in EVERY_SETTING.items()}


def test_the_peak_is_narrow():
    merits = landscape()
    assert len(merits) == 196_608
    assert np.mean(merits > merits.max() - 1) < 0.005
    assert np.median(merits) < 0 < 5 < merits.max()


@pytest.mark.parametrize("condition", chip.CONDITIONS)
def test_the_peak_moves_with_each_condition(condition):
    low, high = landscape(**{condition: -1.0}), landscape(**{condition: 1.0})
    assert high[low.argmax()] < high.max() - 0.1


def test_a_lossier_channel_wants_more_peaking():
    assert best_setting(landscape(c3=1.0))["t1"] > best_setting(landscape(c3=-1.0))["t1"]


def test_each_part_has_its_own_peak_and_the_faulty_one_the_lowest():
    merits = {part: landscape(part) for part in chip.PARTS}
    assert len({part_merits.argmax() for part_merits in merits.values()}) == 9
    faulty = merits.pop(chip.FAULTY_PART)
    assert faulty.max() < min(healthy.max() for healthy in merits.values()) - 1.5


def test_a_positive_merit_means_every_limit_is_met():
    runs = plugins.find("sample", "chip")(5000, 0)
    meets = (runs.eye_height > 60) & (runs.eye_width > 0.3) & (runs.return_loss > 10) & (runs.power < 60)
    assert meets[runs.y > 0].all()
    assert (runs.y[meets] > -np.log(4)).all()


def test_one_run_agrees_with_the_columns():
    merits = landscape("3", c2=0.5)
    assert truth("chip", 3, best_setting(merits), {"c2": 0.5})["y"] == pytest.approx(merits.max())


@pytest.mark.parametrize("rows", [1, 9, 1003])
def test_a_sample_is_shared_among_the_parts(rows):
    sample = plugins.find("sample", "chip")(rows, 0)
    assert list(sample) == ["device", *chip.CONDITIONS, *chip.REGISTERS, *chip.SPECIFICATION, "y"]
    assert len(sample) == rows
    assert sample.device.nunique() == min(rows, 9)
    assert np.ptp(sample.device.value_counts()) <= 1


def test_a_sample_is_seeded_noisy_and_covers_the_registers():
    draw = plugins.find("sample", "chip")
    sample = draw(9000, 4)
    assert sample.equals(draw(9000, 4))
    assert not sample.equals(draw(9000, 5))
    assert [sorted(sample[name].unique()) for name in chip.REGISTERS] == [list(levels) for levels in LEVELS]
    part = sample[sample.device == 2]
    errors = part.power / chip.measure(chip.die_of("2"), part)["power"]
    assert errors.std() == pytest.approx(0.01, rel=0.1)
