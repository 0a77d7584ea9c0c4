import contextlib
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labagent import InputError
from labagent.expression import Expression

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)
sums = st.recursive(
    st.sampled_from(["x", "y", "2", "0.5"]),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner),
        st.builds("{}({}, {})".format, st.sampled_from(["min", "max"]), inner, inner),
        st.builds("({} if 0 < {} <= y or not x > 1 else abs({}))".format, inner, inner, inner),
    ),
    max_leaves=8,
)


@seeded
@given(sums)
def test_arrays_give_what_python_gives_for_each_element(text):
    xs, ys = [-1.5, 0.0, 2.0, 3.0], [4.0, 1.0, -2.0, 3.0]
    expected = [eval(text, {"x": x, "y": y}) for x, y in zip(xs, ys, strict=True)]
    assert np.broadcast_to(Expression(text)({"x": np.array(xs), "y": np.array(ys)}), 4) == pytest.approx(expected)


@seeded
@given(
    st.lists(st.sampled_from([*"x1()+-*/<=.,'[]", "**", " if ", " else ", "min", "stock", "'a'", " and "]), max_size=9)
)
def test_any_text_is_evaluated_or_refused_as_input(pieces):
    with contextlib.suppress(InputError):
        expression = Expression("".join(pieces))
        assert expression(dict.fromkeys(expression.names, 2.0)) is not None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os')", "unknown function"),
        ("x.real", "may hold only"),
        ("[x]", "may hold only"),
        ("x ^ 2", r"\*\* instead"),
        ("sqr(x)", "did you mean 'sqrt'"),
        ("min(x)", "two or more"),
        ("x +", "not an expression"),
        ("-" * 300 + "x", "nested more than"),
        ("x+" * 6000 + "x", "10,000 characters"),
    ],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        Expression(text)


def test_runaway_arithmetic_is_infinite_at_once():
    assert Expression("9 ** 9 ** 9 ** 9")({}) == Expression("1 / 0")({}) == math.inf


def test_stock_readings_are_names_of_their_own():
    expression = Expression("power / stock.power")
    assert expression.names == {"power", "stock.power"}
    assert expression({"power": 3, "stock.power": 4}) == 0.75
