"""Groups in settings and options may be typed as an MCC, in lower case or with three letters."""

import pytest

import mobility_core as mc
from tests.toys import KEEP_ALL, walkers

SETTINGS = {"window": 2, **KEEP_ALL}


@pytest.mark.parametrize("typed", [262, "262", "de", "DEU", " deu", "DE"])
def test_an_excluded_group_is_left_out_of_training_and_forecasts(typed, caplog):
    data = mc.prepare(walkers(120), visitors={"exclude_groups": [typed]}, **SETTINGS)
    assert set(data.dataset.sequences()["group"]) == {"NL"}
    assert "exclude_groups" not in caplog.text
    assert mc.forecast(mc.train("gmm", data), walkers(40)).attrs["users"] == {"ok": 20, "excluded_group": 20}


def test_a_group_that_matches_nothing_is_reported(caplog):
    data = mc.prepare(walkers(40), visitors={"exclude_groups": ["Germany", "nl"]}, **SETTINGS)
    assert set(data.dataset.sequences()["group"]) == {"DE"}
    reports = [message for message in caplog.messages if "exclude_groups" in message]
    assert reports == ["visitors.exclude_groups names 'Germany', which no user has. Check its spelling."]


def test_labels_that_are_no_countries_are_not_read_as_codes():
    events = walkers(40).rename(columns={"nationality": "ticket"}).replace({"ticket": {"NL": "262"}})
    input = {"columns": {"group": "ticket"}, "group_codes": "label"}
    data = mc.prepare(events, input=input, visitors={"exclude_groups": [262]}, **SETTINGS)
    assert set(data.dataset.sequences()["group"]) == {"DE"}


def test_pairs_and_the_groups_of_a_translation():
    data = mc.prepare(walkers(400), translation={"pairs": [("nld", 262), ("NL", "DE")], "horizon": 2}, **SETTINGS)
    assert data.links.pairs == [("NL", "DE")]
    model = mc.train("hmm", data, pair=(204, "de"))
    assert list(mc.evaluate([model], pair=("nl", "deu")).index) == ["hmm"]
    typed = mc.translate(model, walkers(6), to_group=262, from_group="nl")
    assert typed.attrs["users"] == {"ok": 6}
    assert typed.equals(mc.translate(model, walkers(6), to_group="DE", from_group="NL"))


def test_one_group_under_two_codes_is_no_pair():
    with pytest.raises(mc.SettingsError, match="two different groups"):
        mc.prepare(walkers(40), translation={"pairs": [("DE", 262)]}, **SETTINGS)
