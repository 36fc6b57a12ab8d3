import json

import numpy as np
import pandas as pd
import pytest

from mobility_core.evaluation.audit import FED_OWN_OUTPUTS, FED_THE_TRUTH, audit
from mobility_core.evaluation.translation import accuracies, evaluate_translation, validate_translation
from mobility_core.models.paired import train_translator
from mobility_core.models.store import train_predictor
from mobility_core.traces.split import TEST, TRAIN, VALIDATION
from tests.translation.worlds import PAIR, linked, pairs_of, users_of, wanderers


def baselines(dataset, links, names=("cp", "marginal")):
    models = {name: train_translator(name, dataset, links, PAIR, None, dataset.folder / name) for name in names}
    return models | {"stay": train_predictor("stay", dataset, None, dataset.folder / "stay")}


def test_the_accuracies_of_one_translation():
    pairs = pairs_of([[9] * 7], [[9, 1, 2, 3, 4, 5, 6]], random=[[9, 9, 2, 2, 2, 2, 2]])
    # The start, right, early by one, far too late, nowhere, late by one.
    found = accuracies(np.array([[9, 2, 4, 1, 7, 5]]), pairs)
    expected = {"accuracy": 1, "accuracy_1h": 3, "accuracy_any_time": 4, "accuracy_random_partner": 2}
    assert {name: 6 * values[0] for name, values in found.items()} == pytest.approx(expected)


def test_an_evaluation_worked_out_on_paper(tmp_path):
    trips = []
    for split in (TRAIN, VALIDATION, TEST):
        a, b = users_of(split)[:2]
        trips += [(a, "NL", 7, [0, 1, 1]), (b, "DE", 7, [0, 1, 2])]
    c, d = users_of(TEST)[2:4]
    dataset, links = linked(
        tmp_path, [*trips, (c, "NL", 9, [0, 2, 2]), (d, "DE", 9, [0, 0, 0])], size=3, horizon=2, shards=5
    )
    models = baselines(dataset, links)
    result = evaluate_translation(dataset, links, PAIR, models, min_count=1)
    metrics = ("accuracy", "accuracy_low", "accuracy_high", "accuracy_1h", "accuracy_validation", "gain", "examples")
    assert [result.summary["cp"][metric] for metric in metrics] == [0.25, 0, 0.5, 0.5, 0.5, -0.25, 2]
    assert [result.summary["marginal"][metric] for metric in metrics] == [0.5, 0, 1, 0.5, 1, 0, 2]

    table = result.tables["strata"].query("model == 'cp' and metric == 'accuracy'").dropna()
    assert table.set_index(["dimension", "stratum"])["value"].to_dict() == {
        ("all", "all"): 0.25,
        ("location_changes", "0"): 0,
        ("location_changes", "2"): 0.5,
        ("radius_of_gyration", "≤3 km"): 0,
        ("radius_of_gyration", "3–10 km"): 0.5,
        ("hour", "7"): 0.5,
        ("hour", "9"): 0,
    }
    withheld = evaluate_translation(dataset, links, PAIR, models, min_count=2).tables["strata"]
    assert set(withheld.dropna()["dimension"]) == {"all"}


def test_the_shard_count_changes_no_figure(tmp_path):
    results = []
    for shards in (1, 3):
        world = linked(tmp_path / str(shards), wanderers(200), size=6, horizon=3, shards=shards)
        results.append(evaluate_translation(*world, PAIR, baselines(*world, ("hs", "hmm")), 0))
    assert results[0].summary == results[1].summary
    pd.testing.assert_frame_equal(results[0].tables["strata"], results[1].tables["strata"])


def test_an_older_model_meets_only_pairs_that_it_never_trained_on(world, tmp_path):
    old = baselines(*linked(tmp_path, wanderers(300), size=6, horizon=2, split={"seed": 1}))["cp"]
    pairs = world[1].read(PAIR, VALIDATION)
    source_unseen, target_unseen = (old.splitter.draw(user) != TRAIN for user in (pairs.user, pairs.partner))
    fair = pairs[source_unseen & target_unseen]
    contest = validate_translation(*world, PAIR, {"old": old})
    assert 0 < contest.examples == len(fair) < min(source_unseen.sum(), target_unseen.sum())
    assert contest.accuracy["old"] == pytest.approx((fair.source == fair.target)[:, 1:].mean(), abs=1e-6)


def test_an_older_model_answers_with_the_nearest_location(world, tmp_path):
    old = baselines(*linked(tmp_path, wanderers(300, places=3), size=3, horizon=3))["cp"]
    pairs = world[1].read(PAIR, VALIDATION)
    expected = (np.minimum(pairs.source, 2) == pairs.target)[:, 1:].mean()
    assert validate_translation(*world, PAIR, {"old": old}).accuracy["old"] == pytest.approx(expected, abs=1e-6)


def test_the_audit_shows_both_leaks_and_leaves_no_model(world, tmp_path):
    result = json.loads(json.dumps(audit(*world, PAIR, {"max_epochs": 4, "decoding": "greedy"}, tmp_path / "work")))
    rows = pd.DataFrame(result["rows"]).query("model == 'encdec'").set_index(["split", "fed"])
    assert result["label"].startswith("AUDIT")
    assert rows["leaks"].tolist() == [False, True, True, True]
    assert rows.loc[("by user", FED_OWN_OUTPUTS), "targets_seen_in_training"] == 0
    assert rows.loc[("random pairs", FED_OWN_OUTPUTS), "targets_seen_in_training"] > 0.3
    assert rows.loc[("by user", FED_THE_TRUTH), "accuracy"] > rows.loc[("by user", FED_OWN_OUTPUTS), "accuracy"] + 0.03
    assert not list((tmp_path / "work").iterdir())
