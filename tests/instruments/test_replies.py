import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from labagent.errors import InputError
from labagent.instrument import reply
from labagent.instrument.registers import extract, span
from labagent.instrument.template import places, render

seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)
readings = st.floats(-1e30, 1e30)


def parse(text, query="MEAS:VOLT?", **options):
    return reply.number(reply.word(text, query), **options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("+1.23450000E-03", 0.0012345),
        ("-.5", -0.5),
        ("500mV", 0.5),
        ("500 MV", 0.5),
        ("12.5 µA", 12.5e-6),
        ("2.5GHz", 2.5e9),
        ("10 MHZ", 1e7),
        ("4.7kOhm", 4700),
        ("3 fF", 3e-15),
        ("-3.2 dBm", -3.2),
        ("25.0\xb0C", 25),
        ("+1.2E+00VDC", 1.2),
        (":MEASURE:VOLTAGE:DC 1.5", 1.5),
        ("VOLT=1.5", 1.5),
        ("volt: 7", 7),
        ('"1.5"', 1.5),
        ("\0\0 1.5\r", 1.5),
        ("#H1F", 31),
        ("0b101", 5),
        ("0xFFFFFFFFFFFFFFFF", 2**64 - 1),
    ],
)
def test_a_decorated_number_is_read(text, expected):
    assert parse(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "",
        "ERROR",
        "ERR 5",
        "MEAS:CURR 0.5",
        '-113,"Undefined header"',
        "1,234",
        "1 2",
        "1.2.3",
        "1.5E",
        "5m",
        "4.7k",
        "0x" + "f" * 400,
        "1" * 100_000 + " a b",
        "1_0",
        "٣",
    ],
    ids=lambda text: text[:20],
)
def test_what_is_not_one_number_is_refused(text):
    with pytest.raises(ValueError):
        parse(text)


@pytest.mark.parametrize("text", ["9.9E37", "-9.9E+37", "9.91E37", "9.99999E37", "9.9E37 mV", "1E999", "NAN", "-inf"])
def test_an_overload_is_no_number(text):
    assert math.isnan(parse(text))


def test_a_reading_is_converted_to_the_metrics_unit():
    assert parse("500mV", into="mV") == 500
    assert parse("0.0125", unit="A", into="mA") == 12.5
    assert parse("0.0125", into="mA") == 0.0125
    assert parse("25 degC", into="°C") == 25


@pytest.mark.parametrize(
    ("text", "into"), [("1.2V", "mA"), ("-3 dBm", "mW"), ("300 K", "C"), ("77 F", "C"), ("4.7K", "ohm"), ("5 %", "mV")]
)
def test_a_reading_of_another_quantity_is_refused(text, into):
    with pytest.raises(ValueError, match=f"not in {into}"):
        parse(text, into=into)


@seeded
@given(st.integers(0, 2**64 - 1), st.booleans())
def test_a_word_is_read_in_its_base(word, capitals):
    spellings = {
        10: ["{}", "{:#x}", "#h{:x}", "{:#b}", "#q{:o}"],
        16: ["{:x}", "{:#x}", "#h{:x}"],
        2: ["{:b}", "{:#b}"],
    }
    for base, styles in spellings.items():
        for text in (style.format(word) for style in styles):
            assert parse(text.upper() if capitals else text, base=base) == word


@seeded
@given(st.lists(st.from_regex(r'[\w .]*|"[\w ,;]*"', fullmatch=True), min_size=1), st.sampled_from(",;"))
def test_a_quoted_separator_breaks_no_field(parts, separator):
    assert reply.fields(separator.join(parts)) == parts


@seeded
@given(
    readings,
    st.sampled_from(["{!r}", "{:+.17E}", "{:.17g}"]),
    st.sampled_from(["", "VOLT ", ":MEAS:VOLT:DC ", "VOLTAGE="]),
    st.sampled_from([("", 1), ("V", 1), (" V", 1), ("mV", 1e-3), (" uV", 1e-6), ("KV", 1e3)]),
    st.text("\0\r\n ", max_size=3),
)
def test_decoration_never_changes_a_reading(value, style, header, unit, padding):
    text = f"{padding}{header}{style.format(value)}{unit[0]}{padding}"
    assert parse(text) == pytest.approx(value * unit[1], rel=1e-12, abs=1e-300)


@seeded
@given(st.text(max_size=30) | st.text("0123456789+-.eE,; mVx#H", max_size=12))
def test_any_text_gives_a_number_or_a_refusal_and_agrees_with_float(text):
    try:
        found = parse(text)
    except ValueError:
        return
    assert not math.isinf(found)
    if text.strip().replace(".", "", 1).isdigit() and not math.isnan(found):
        assert found == pytest.approx(float(text))


@seeded
@given(st.lists(readings, min_size=2, max_size=5), st.sampled_from([",", ";", ", "]))
def test_several_fields_are_never_taken_for_one(values, separator):
    text = separator.join(map(repr, values))
    assert [parse(field) for field in reply.fields(text)] == values
    with pytest.raises(ValueError):
        parse(text)


def test_words_and_truths():
    assert reply.fields('1,"a,b",2') == ["1", '"a,b"', "2"]
    assert [reply.truth(text) for text in ("ON", "no", "+1", "0", "2048")] == [True, False, True, False, True]
    assert reply.same_word("SIN", "sinusoid") and reply.same_word("VOLTage", "VOLT")
    assert not reply.same_word("LOCK", "UNLOCKED") and not reply.same_word("MODE", "MODE1")


@seeded
@given(st.integers(0, 24), st.integers(1, 8), st.booleans(), st.data())
def test_a_bit_field_holds_each_value_of_its_span(lowest, count, signed, data):
    value = data.draw(st.sampled_from(span((lowest, count), signed)))
    word = 2**32 - 1 - ((2**count - 1 - value % 2**count) << lowest)
    assert extract(word, (lowest, count), signed) == value


@seeded
@given(st.text(max_size=8), st.sampled_from(";\n\r\0\x03\x85&|`$\"'?"), st.text(max_size=8))
def test_text_cannot_become_a_second_command(before, separator, after):
    with pytest.raises(InputError, match="second command"):
        render("MODE {value}", {"value": before + separator + after})


def test_templates():
    values = {"a": 0.1 + 0.2, "b": True, "c": 255.0, "d": "x y"}
    assert render("{a},{b},{c:#x},{d},{{}}", values) == "0.3,1,0xff,x y,{}"
    for template in ("{value.real}", "{value[0]}", "{}", "{value!r}", "{value", "{value:{value}}"):
        with pytest.raises(InputError):
            places(template)
