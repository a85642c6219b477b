import numpy as np
import pint
import pytest

from neurode import NeurodeError
from neurode.units import dimensionless, ms, mV, parse_quantity, registry, second, to_si, volt


def test_units_are_those_of_the_application_registry():
    assert 1 * mV + pint.Quantity(1, "mV") == 2 * mV


def test_quantities_and_lists_of_them_become_si():
    assert to_si([1, 2] * mV, volt, "v").tolist() == [0.001, 0.002]
    assert to_si([1 * ms, 2 * second], second, "t").tolist() == [0.001, 2]
    assert to_si(mV / volt, dimensionless, "x") == 0.001
    assert to_si(registry.Quantity(20, "degC"), registry.kelvin, "heat") == pytest.approx(293.15)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (20, r"has no unit. Write v=20 \* mV"),
        (20 * ms, r"is a time \(ms\)"),
        ("20 mV", "not '20 mV'"),
        (None, "not None"),
        (np.nan * mV, "must be finite"),
        ([1 * mV, 2], "has no unit"),
    ],
)
def test_a_bad_value_shows_the_fix(value, message):
    with pytest.raises(NeurodeError, match=message):
        to_si(value, volt, "v")


@pytest.mark.parametrize("text", ["1.5ms", " 1.5 ms", "1.5*ms", "1500us", "1500µs", "1.5e-3s", ".0015second"])
def test_typed_quantities(text):
    assert parse_quantity(text, second, "delay").m_as(ms) == pytest.approx(1.5)


@pytest.mark.parametrize("text", ["ms", "1,5ms", "1.5mV", "9**9**9", "", "1 parsnip", "nan"])
def test_mistyped_quantities(text):
    with pytest.raises(NeurodeError, match="delay=1ms"):
        parse_quantity(text, second, "delay")


def test_a_bare_time_is_offered_both_usual_units():
    with pytest.raises(NeurodeError, match="delay=15s or 15ms"):
        parse_quantity("15", second, "delay")
