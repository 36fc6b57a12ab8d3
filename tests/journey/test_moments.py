"""`journey` must learn the next place, and what an unfinished step, a silence and short records say."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import mobility_core as mc
from mobility_core.models.base import rule_out
from mobility_core.models.journey.crowd import EVERYBODY
from mobility_core.models.journey.features.of_moments import MOMENT_FEATURES
from mobility_core.models.journey.training_data import TrainingStrips
from mobility_core.models.journey.training_moments import draw_moments
from mobility_core.models.store import create
from mobility_core.traces.traces import Observed, Queries
from tests.toys import START, events, north, traces

HOME, BEACH, MUSEUM, PARK, HOTEL = range(5)
KM_APART = 10
SIGHTS = (BEACH, MUSEUM, PARK)


def day_trippers(users, seed):
    """Everybody spends some hours at home, and tells their sight by calling from it once before they leave.

    The call comes in the middle of the last hour at home. The next hour is at the sight. But one user in three makes
    no such call, is silent for three hours instead, and turns up at the hotel.
    """
    random = np.random.default_rng(seed)
    rows = []
    for number in range(users):
        user = f"u{number}"
        first = random.integers(24)
        last = first + random.integers(4)
        rows += [(user, hour + at, HOME) for hour in range(first, last + 1) for at in (0.02, 0.1, 0.9)]
        if number % 3:
            sight = random.choice(SIGHTS)
            rows += [(user, last + 0.5, sight), (user, last + 1.02, sight)]
        else:
            rows += [(user, last + 4.02, HOTEL)]
    return events(*((user, hour, KM_APART * place) for user, hour, place in rows))


@pytest.fixture(scope="module")
def data():
    return mc.prepare(day_trippers(1500, seed=0), window=1, clean={"max_speed_kmh": None})


@pytest.fixture(scope="module")
def fitted(data):
    # The next step is soon learned perfectly, which would stop the fit before the other questions are.
    return mc.train("journey", data, members=1, max_epochs=25, patience=25, context=4)


def probabilities(fitted, rows, hours, **options):
    """By place, for one user who was seen at (hour, place), as of so many hours after the start."""
    an_earlier_user = ("early", -200, 0)  # so that the records are long
    seen = events(an_earlier_user, *(("u", hour, KM_APART * place) for hour, place in rows))
    scored = mc.score(fitted, seen, top=5, as_of=START + pd.Timedelta(hours=hours), **options)
    scored = scored[scored["user_id"] == "u"]
    place = np.abs(scored["lat"].to_numpy()[:, None] - north(KM_APART * np.arange(5))).argmin(axis=1)
    return dict(zip(place, scored["probability"], strict=True))


AT_HOME = [(10.02, HOME), (10.1, HOME)]


def test_early_in_a_step_the_call_that_tells_the_sight_may_still_come(fitted):
    early = probabilities(fitted, AT_HOME, hours=10.3)
    whole = probabilities(fitted, [*AT_HOME, (10.9, HOME)], hours=11)
    assert early[HOME] == pytest.approx(0.8, abs=0.12)
    assert whole[HOME] > 0.95


def test_a_silence_makes_the_hotel_likely(fitted):
    assert probabilities(fitted, [*AT_HOME, (10.9, HOME)], hours=13.5)[HOTEL] > 0.9


def test_the_next_place_is_not_the_likeliest_other_location_of_the_next_step(fitted):
    told = probabilities(fitted, [*AT_HOME, (10.5, PARK), (10.9, HOME)], hours=11, next_place=True)
    assert told[PARK] > 0.9
    assert HOME not in told

    # Nobody is at the hotel in the next step, but it is the commonest next place of those who have not called.
    untold = probabilities(fitted, [*AT_HOME, (10.9, HOME)], hours=11, next_place=True)
    assert untold[HOTEL] == pytest.approx(0.4, abs=0.12)


def test_a_training_question_sees_what_serving_would_see_of_the_same_records(data, fitted):
    """So neither the rest of an unfinished step nor a row before the records reaches the network."""
    seen = data.dataset.training_traces()
    maker = fitted.saved.model._inputs
    strips = TrainingStrips(seen, np.full(len(seen.user), EVERYBODY), maker, width=4)
    questions, answers = strips._draw_questions(np.arange(100), np.random.default_rng(0))
    in_training = maker.question_inputs(maker.gather_questions(questions))
    is_partial = questions.is_unfinished | (questions.span < 24)
    partial = np.flatnonzero(is_partial & (answers.weight > 0))
    assert len(partial) > 30
    assert not in_training.uses_state[partial].any()

    early = seen.early
    as_cut = replace(seen, location=early.location, within=early.within, early=None)
    for index in partial:
        last = questions.last[index]
        is_cut = (np.arange(len(seen)) == last) & questions.is_unfinished[index]
        within = seen.within.combine([as_cut.within, seen.within], lambda both, cut=is_cut: np.where(cut, *both))
        served = replace(seen, location=np.where(is_cut, early.location, seen.location), within=within, early=None)
        is_kept = served.step + (within.last_percent + 1) / 100 > questions.observed.since[index]
        is_kept &= np.arange(len(seen)) <= last
        one = slice(index, index + 1)
        question = replace(
            questions,
            **{
                name: getattr(questions, name)[one]
                for name in ("ahead", "group", "table", "source_window", "place_to_leave")
            },
            traces=served.where(is_kept),
            last=np.array([is_kept.sum() - 1]),
            observed=Observed(questions.observed.since[one], questions.observed.until[one]),
            reads_early_views=False,
        )
        for served_input, trained_input in zip(
            maker.question_inputs(maker.gather_questions(question)), in_training, strict=True
        ):
            np.testing.assert_allclose(served_input, trained_input[one], atol=1e-5)


def test_every_step_of_a_silence_weighs_the_same_as_a_moment():
    seen = traces([[0, None, None, 1]])
    draws = 30_000
    moments = draw_moments(seen, np.zeros(draws, int), np.zeros(draws, bool), 24, np.random.default_rng(0))
    moment_step = np.ceil(moments.until).astype(int) - 1
    assert np.bincount(moment_step - seen.step[0], moments.weight) / draws == pytest.approx([1, 1, 1], abs=0.06)


def test_a_model_that_was_stored_without_moments_ignores_them(data, fitted):
    trained = fitted.saved.model
    state = trained.state()
    del state["knows_moments"], state["score_scale"]
    context_kernel = trained.network.members[0].context_layer.kernel.numpy()
    [name] = [name for name, array in state.items() if np.array_equal(array, context_kernel)]
    state[name] = context_kernel[: -len(MOMENT_FEATURES)]
    old = create("journey", trained.domain, trained.settings.model_dump())
    old.restore(state)

    seen = data.dataset.training_traces()
    plain = Queries.of(seen, np.arange(20))
    until = seen.step[:20] + 0.95
    as_of = replace(plain, observed=Observed(since=until - 1, until=until))
    np.testing.assert_array_equal(old.probabilities(as_of), old.probabilities(plain))
    np.testing.assert_array_equal(
        old.next_place_probabilities(as_of), rule_out(old.probabilities(plain), plain.present_place)
    )
