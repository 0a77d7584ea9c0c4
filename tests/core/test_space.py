import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labagent.expression import Expression
from labagent.knob import Knob
from labagent.space import Space

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)


@st.composite
def knobs(draw):
    kind = draw(st.sampled_from(["int", "float", "numbers", "labels"]))
    if kind == "numbers":
        return Knob(values=draw(st.lists(st.integers(-(10**9), 10**9), min_size=1, max_size=9, unique=True)))
    if kind == "labels":
        return Knob(values=draw(st.lists(st.text(max_size=3) | st.booleans(), min_size=1, max_size=5, unique=True)))
    unit = 1 if kind == "int" else 0.01
    low, width = draw(st.integers(-(10**6), 10**6)), draw(st.integers(0, 10**6))
    step = draw(st.none() | st.integers(1, 500))
    low, high = round(low * unit, 2), round((low + width) * unit, 2)
    return Knob(low=low, high=high, step=step and round(step * unit, 2), log=low > 0 and draw(st.booleans()))


@seeded
@given(knobs(), st.floats(-0.5, 1.5))
def test_every_point_is_a_declared_value_that_encodes_to_itself(knob, unit):
    space = Space({"k": knob})
    setting = space.decode(np.array([unit]))
    assert space.objection(setting) is None
    assert space.decode(space.encode([setting])[0]) == pytest.approx(setting)
    assert space.snap(np.array([[unit]])) == pytest.approx(space.encode([setting]), abs=1e-6)
    assert isinstance(setting["k"], {"int": int, "float": float}.get(knob.kind, object))


@pytest.mark.parametrize(
    ("table", "levels"),
    [
        ({"low": 1, "high": 4}, [1, 2, 3, 4]),
        ({"low": 0, "high": 10, "step": 4}, [0, 4, 8]),
        ({"low": 0.1, "high": 0.3, "step": 0.1}, [0.1, 0.2, 0.3]),
        ({"low": 0, "high": 1, "step": 0.5}, [0.0, 0.5, 1.0]),
        ({"values": [30, 10, 20]}, [10, 20, 30]),
        ({"values": [True, False]}, [True, False]),
    ],
)
def test_levels_are_exact_and_drawn_evenly(table, levels):
    space = Space({"k": Knob(**table)})
    assert space.knobs["k"].levels() == levels
    drawn = [space.decode(point)["k"] for point in space.sample(np.random.default_rng(0), 3000)]
    assert [drawn.count(level) / 3000 for level in levels] == pytest.approx([1 / len(levels)] * len(levels), abs=0.03)


def test_a_log_knob_is_drawn_evenly_by_decade():
    values = Knob(low=100, high=1_000_000, log=True).from_unit(np.random.default_rng(0).random(4000))
    assert np.mean(values < 10_000) == pytest.approx(0.5, abs=0.03)


def test_rules_that_chance_seldom_obeys_are_still_sampled():
    names = "abcdefgh"
    rules = [Expression(f"{a} <= {b}") for a, b in itertools.pairwise(names)]
    space = Space({name: Knob(low=0, high=100) for name in names}, rules)
    settings = [list(space.decode(point).values()) for point in space.sample(np.random.default_rng(0), 50)]
    assert len(settings) > 25
    assert all(values == sorted(values) for values in settings)
