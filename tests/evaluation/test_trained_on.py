"""An older model is compared only on what is new to it, however the data has changed since."""

import numpy as np
import pandas as pd
import pytest

import mobility_core as mc
from mobility_core.evaluation.trained_on import TrainedOn, list_training_users
from mobility_core.evaluation.validation_accuracy import validate_next_location
from tests.toys import KEEP_ALL, START, events

DAYS = 6


def couples(days):
    """200 couples, each seen in the same two hours of every day. A couple's party depends on the first day."""
    return events(
        *(
            (f"{couple}{who}", 24 * day + couple % 20 + hour, 10 * (couple // 20 + hour))
            for couple in range(200)
            for who in "ab"
            for day in days
            for hour in range(2)
        )
    )


def prepared(days, **settings):
    return mc.prepare(couples(days), window=1, input={"timezone": "UTC"}, **KEEP_ALL, **settings)


@pytest.fixture(scope="module")
def old():
    """Fitted to the first four days."""
    return mc.train("stay", prepared(range(4)))


@pytest.fixture(scope="module")
def lists(old, tmp_path_factory):
    folder = tmp_path_factory.mktemp("lists")
    list_training_users(old.data.dataset, folder)
    return folder


def validation_steps(data, model, lists):
    """The validation rows, with whether each `is_new` to the model, and whether its user `trained` it."""
    rows = data.dataset.sequences().query("split == 'validation'")
    step = data.dataset.domain.clock.step(rows["time"].dt.as_unit("us").astype("int64").to_numpy())
    is_new = TrainedOn.of(data.dataset, [model.saved], lists).is_new(rows["user"].to_numpy(), step)
    training_users = model.data.dataset.sequences().query("split == 'train'")["user"]
    day = (pd.to_datetime(rows["time"], utc=True) - START).dt.days
    return rows.assign(is_new=is_new, trained=rows["user"].isin(training_users), day=day)


@pytest.mark.parametrize(
    "changes",
    [{"days": range(DAYS), "training": {"days": 4}}, {"days": range(2, DAYS)}],
    ids=["training.days", "erased"],
)
def test_when_first_events_are_gone_the_list_tells_who_trained(old, lists, changes):
    rows = validation_steps(prepared(**changes), old, lists)
    assert 0 < rows["trained"].mean() < 1  # so the parties have really changed
    assert rows["is_new"].equals(~rows["trained"] | (rows["day"] >= 4))


def test_without_the_list_only_later_steps_are_new(old, tmp_path):
    rows = validation_steps(prepared(range(2, DAYS)), old, tmp_path)
    assert rows["is_new"].equals(rows["day"] >= 4)


def test_the_same_data_needs_no_list(old):
    assert validate_next_location(old.data.dataset, {"old": old.saved}).examples == 4 * len(
        old.data.dataset.sequences().query("split == 'validation'")["user"].unique()
    )


def test_a_model_that_was_split_by_user_is_not_asked_about_companions_of_its_training_users(old):
    by_user = mc.train("stay", prepared(range(4), split={"by": "user"}))
    rows = validation_steps(old.data, by_user, None)
    companion_trained = rows.groupby("party")["trained"].transform("any")
    assert (companion_trained & ~rows["trained"]).any()
    assert np.array_equal(rows["is_new"], ~companion_trained)
