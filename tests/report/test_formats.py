import pytest

from mobility_core.places.naming import longitude
from mobility_core.report.formats import duration, one_line, points


@pytest.mark.parametrize(
    ("gain", "written"), [(0.0123, "+1.2"), (-0.0123, "−1.2"), (-0.0004, "0.0"), (0.0004, "0.0"), (None, "–")]
)
def test_a_gain_has_a_sign_unless_it_rounds_to_zero(gain, written):
    assert points(gain) == written


def test_durations():
    assert [duration(minutes) for minutes in (1, 60, 90, 360)] == ["minute", "hour", "90 minutes", "6 hours"]


def test_a_longitude_goes_on_round_the_globe():
    assert [longitude(degrees) for degrees in (10.99, -0.5, 185)] == ["10.99°E", "0.5°W", "175°W"]


def test_a_label_fits_one_line():
    assert one_line("a\nb", max_length=3) == "a b"
    assert one_line("abcd", max_length=3) == "ab…"
