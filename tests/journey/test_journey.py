"""`journey` must find planted rules, learn no noise, and read nothing after a question's last row."""

from dataclasses import replace

import numpy as np
import pytest

import mobility_core as mc
from mobility_core.evaluation.withheld import withheld_starts
from mobility_core.models.base import Run
from mobility_core.models.store import create
from mobility_core.traces.split import TRAIN, VALIDATION
from mobility_core.traces.traces import NOWHERE, Queries, Sources
from tests.toys import events, line, north, traces, walkers

RING, SIZE = 8, 40  # the other locations are hotels


def tours(count, seed):
    """From a hotel, four steps on a ring, which the group DE walks up and NL down, and after a gap back to the hotel.

    Where a tour enters the ring is noise.
    """
    random = np.random.default_rng(seed)
    trips = []
    for trip in range(count):
        hotel = random.integers(RING, SIZE)
        entry = random.integers(RING)
        trips.append([hotel, *((entry + step * (-1) ** trip) % RING for step in range(4)), None, hotel])
    return traces(trips, [VALIDATION if trip % 7 == 0 else TRAIN for trip in range(count)])


@pytest.fixture(scope="module")
def model():
    model = create("journey", line(SIZE), {"members": 2, "candidates": 12, "context": 6, "max_epochs": 6})
    model.fit(tours(1000, seed=0), Run())
    return model


def asked(model, row, ahead):
    """The probabilities for new tours after one of their rows, and the tours as (tours, 6) locations."""
    seen = tours(100, seed=1)
    return model.probabilities(Queries.of(seen, seen.offsets[:-1] + row, ahead)), seen.location.reshape(-1, 6)


@pytest.mark.parametrize(("row", "ahead", "answer"), [(1, 1, 2), (2, 2, 4), (4, 2, 5), (2, 4, 5)])
def test_it_learns_the_direction_of_each_group_and_the_return_to_the_hotel(model, row, ahead, answer):
    probabilities, paths = asked(model, row, ahead)
    assert (probabilities.argmax(axis=1) == paths[:, answer]).mean() > 0.85


def test_it_does_not_learn_noise(model):
    probabilities, _ = asked(model, 0, 1)
    assert probabilities.max(axis=1).mean() < 0.25  # one in eight is right


def test_locations_beyond_the_candidates_share_the_rest(model):
    probabilities, _ = asked(model, 2, 200)
    assert (probabilities > 0).all()
    assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)


def test_it_translates_to_each_group_and_doubts_for_an_unknown_one(model):
    again = create("journey", model.domain, model.settings.model_dump())
    again.restore(model.state())
    sources = Sources(np.array([[4, 3, 2]]), np.array([1001]), np.array([1]), to_group=0)
    assert again.translate(sources).locations.tolist() == [[5, 6]]
    sources = Sources(np.array([[4, 5, 6]]), np.array([1001]), np.array([0]), to_group=1)
    assert again.translate(sources).locations.tolist() == [[3, 2]]
    assert again.translate(sources[:0]).locations.shape == (0, 2)
    seen = traces([[20, 4]])
    unknown = again.probabilities(Queries.of(replace(seen, group=np.array([NOWHERE])), np.array([1])))[0]
    assert unknown[[3, 5]] == pytest.approx(0.5, abs=0.3)


def test_nothing_after_the_cut_off_changes_a_prediction_in_a_long_history(model):
    random = np.random.default_rng(0)
    seen = traces([random.integers(SIZE, size=400).tolist() for _ in range(2)], users=[7, 7])
    seen = replace(seen, step=seen.step + 1000 * (np.arange(800) >= 400).astype(np.int32))
    rows = np.array([0, 5, 6, 399, 400, 403, 700])
    together = model.probabilities(Queries.of(seen, rows, 2))
    for row, expected in zip(rows, together, strict=True):
        cut = seen.where(np.arange(800) <= row)
        np.testing.assert_allclose(model.probabilities(Queries.of(cut, row[None], 2))[0], expected, atol=1e-5)


def early_leavers(users, seed):
    """Each hour is spent at a random one of five places, but its last event is already at the next."""
    places = 10 * np.random.default_rng(seed).integers(5, size=(users, 7))
    moments = ((0.1, 0), (0.4, 0), (0.9, 1))
    rows = [
        (f"u{user}", hour + at, places[user, hour + on])
        for user in range(users)
        for hour in range(6)
        for at, on in moments
    ]
    return events(*rows), places[:, -1]


def test_the_last_event_of_a_step_tells_the_next_in_training_and_in_scoring():
    data = mc.prepare(early_leavers(400, seed=0)[0], window=2, clean={"max_speed_kmh": None})
    full = mc.train("journey", data, members=1, max_epochs=3)
    ablated = mc.train("journey", data, members=1, max_epochs=3, without=["within"])
    assert mc.evaluate([full, ablated])["accuracy"].tolist() == pytest.approx([1, 0.2], abs=0.1)
    fresh, answers = early_leavers(50, seed=1)
    scored = mc.score(full, fresh, top=1).set_index("user_id").loc[[f"u{user}" for user in range(50)]]
    assert scored["lat"].tolist() == pytest.approx(north(answers))


def test_from_withheld_starts_journey_knows_the_way_and_a_lookup_of_pairs_does_not(tmp_path):
    by_user = {"by": "user"}  # the walkers are five parties, each of which is alone at its place in every hour
    data = mc.prepare(walkers(400), window=2, split=by_user, translation={"pairs": [["NL", "DE"]], "horizon": 2})
    models = {"gmm": {}, "hs": {}, "journey": {"members": 1, "context": 4, "max_epochs": 3}}
    result = withheld_starts(data.dataset, data.links, ("NL", "DE"), models, tmp_path, 16)
    accuracy = {row["model"]: row["accuracy"] for row in result["rows"]}
    assert (result["starts"], result["withheld_starts"]) == (5, 1)
    assert accuracy["journey"] == 1
    assert accuracy["hs"] < 0.6
    hidden = withheld_starts(data.dataset, data.links, ("NL", "DE"), {"mt": {}}, tmp_path, 10_000)
    assert set(hidden["rows"][0].values()) == {"mt", None}
