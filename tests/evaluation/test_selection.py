from mobility_core.evaluation.selection import best_baseline, best_of
from mobility_core.models.catalog import CATALOG


def test_the_best_baseline_is_no_network_and_the_first_of_equals():
    assert best_baseline({"lstm": 0.9, "stay": 0.2, "vgmm": 0.4, "gmm": 0.4}, CATALOG) == "vgmm"
    assert best_baseline({"lstm": 0.9}, CATALOG) is None
    assert best_of([], {"lstm": 0.9}) is None


def test_models_may_go_by_other_names():
    entries = {"mine": CATALOG["lstm"], "theirs": CATALOG["gmm"]}
    assert best_baseline({"mine": 0.9, "theirs": 0.4}, entries) == "theirs"
