"""The declarations of the features must be true of the code, and the docs must show them."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pytest

from mobility_core.models.journey.crowd import EVERYBODY, Crowd, assign_folds, group_columns
from mobility_core.models.journey.distances import Geography
from mobility_core.models.journey.features.declaration import INPUT_GROUPS, InputGroup
from mobility_core.models.journey.features.of_candidates import CANDIDATE_FEATURES
from mobility_core.models.journey.features.of_moments import MOMENT_FEATURES
from mobility_core.models.journey.features.of_questions import QUESTION_FEATURES
from mobility_core.models.journey.features.of_steps import STEP_FEATURES
from mobility_core.models.journey.features.table import markdown
from mobility_core.models.journey.inputs import InputMaker
from mobility_core.models.journey.questions import Questions, no_source_windows, whole_steps
from mobility_core.models.journey.shares import build_tables
from mobility_core.traces.traces import NOWHERE
from mobility_core.traces.within import Within
from tests.toys import line, north, traces

SIZE = 5
DOMAIN = line(SIZE)
FEATURES = {"step": STEP_FEATURES, "question": QUESTION_FEATURES + MOMENT_FEATURES, "candidate": CANDIDATE_FEATURES}
PRIOR_SCORE = ("candidate", "prior_score")  # it draws on whatever is not left out


def wanderers(seed):
    """Two days of 120 users, with gaps, and with steps that end anywhere."""
    random = np.random.default_rng(seed)
    paths = random.integers(SIZE, size=(120, 48))
    seen = traces(np.where(random.random(paths.shape) < 0.2, None, paths).tolist())
    rows = len(seen)
    within = Within(
        last_location=random.integers(SIZE, size=rows),
        location_before=random.integers(SIZE, size=rows),
        arrival_percent=random.integers(50, size=rows),
        last_percent=random.integers(50, 100, size=rows),
        events=random.integers(1, 9, size=rows),
    )
    return replace(seen, within=within)


def crowd_of(seen):
    """Tables in which every location is a candidate."""
    columns = group_columns(seen, DOMAIN)
    return Crowd(build_tables(seen, assign_folds(seen), columns, DOMAIN, SIZE)[EVERYBODY], columns, SIZE)


@pytest.fixture(scope="module")
def maker():
    return InputMaker(DOMAIN, Geography(DOMAIN), crowd_of(wanderers(0)), without=())


@pytest.fixture(scope="module")
def questions():
    seen = wanderers(1)
    last = np.arange(0, len(seen), 7)
    return ask(seen, last, ahead=1 + last % 5)


def ask(seen, last, ahead):
    group = seen.group[seen.trip(last)]
    return Questions(
        traces=seen,
        last=last,
        ahead=ahead,
        group=group,
        table=np.full(len(last), EVERYBODY),
        source_window=no_source_windows(len(last)),
        observed=whole_steps(seen.step[last]),
        place_to_leave=np.full(len(last), NOWHERE),
    )


def feature_values(maker, questions):
    """Every feature by its kind and name. Candidates are in order of location."""
    steps = maker.gather_steps(questions.traces, questions.last)
    batch = maker.gather_questions(questions)
    by_location = np.argsort(batch.candidates.location, axis=1)
    values = {}
    for feature in STEP_FEATURES:
        values["step", feature.name] = feature.values(steps, maker.without)
    for feature in FEATURES["question"]:
        values["question", feature.name] = feature.values(batch, maker.without)
    for feature in CANDIDATE_FEATURES:
        values["candidate", feature.name] = np.take_along_axis(feature.values(batch, maker.without), by_location, 1)
    return values


def changed(one, other):
    return {key for key in one if not np.allclose(one[key], other[key], atol=1e-5)}


def test_the_docs_show_the_declarations():
    docs = (Path(__file__).parents[2] / "docs" / "journey.md").read_text(encoding="utf-8")
    assert docs.endswith(markdown() + "\n"), "Print them with python -m mobility_core.models.journey.features.table"


def test_names_are_distinct_and_every_group_is_described():
    assert tuple(INPUT_GROUPS) == get_args(InputGroup)
    for features in FEATURES.values():
        assert len({feature.name for feature in features}) == len(features)


@pytest.mark.parametrize("group", INPUT_GROUPS)
def test_leaving_a_group_out_changes_the_features_that_declare_it_and_no_others(maker, questions, group):
    declared = set()
    for kind, features in FEATURES.items():
        declared |= {(kind, feature.name) for feature in features if group in feature.groups}
    without = replace(maker, without=[group])
    assert changed(feature_values(maker, questions), feature_values(without, questions)) - {PRIOR_SCORE} == declared


def test_without_distance_no_feature_depends_on_the_map(maker, questions):
    other_map = Geography(replace(DOMAIN, lat=north(np.array([50.0, 0, 7, 300, 20]))))
    without = replace(maker, without=["distance"])
    moved = replace(without, geography=other_map)
    assert not changed(feature_values(without, questions), feature_values(moved, questions))


def test_without_counts_no_feature_depends_on_the_crowd(maker, questions):
    without = replace(maker, without=["counts"])
    other_crowd = replace(without, crowd=crowd_of(wanderers(2)))
    assert not changed(feature_values(without, questions), feature_values(other_crowd, questions))


def test_a_history_that_is_worked_out_on_paper(maker):
    # The first step is at 16:00, so the night ends between the locations 2 and 3.
    seen = traces([[0, 1, 2, *[None] * 12, 3, 1, None, 4, 4]])
    batch = maker.gather_questions(ask(seen, last=np.array([6]), ahead=np.array([1])))
    history = batch.history
    assert history.trip_start.item() == 0
    assert history.last_evening.item() == 2
    assert history.this_morning.item() == 3
    assert history.previous_stay.item() == history.came_from.item() == 1
    assert history.steps_since(history.previous_stay_row).item() == 3
    assert history.steps_since_gap.item() == 1

    by_location = np.argsort(batch.candidates.location.ravel())
    own = batch.candidates.own
    assert own.visits.ravel()[by_location].tolist() == [1, 2, 1, 1, 2]
    assert own.overnight.ravel()[by_location].tolist() == [0, 0, 1, 1, 0]
    assert own.after_here.ravel()[by_location].tolist() == [0, 0, 0, 0, 1]
