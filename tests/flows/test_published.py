"""Every count of people that leaves `data/` has passed the gate."""

import json
import re
import shutil

import pandas as pd
import pytest

from flows.registry.scoring import describe_outcome
from mobility_core.scoring.outcome import Outcome
from mobility_core.traces.dataset import Dataset
from tests.published import PEOPLE, faults, published_values, text_values
from tests.workspaces import LONE_LABEL, MARK, report, run, sets

MIN_COUNT = 16


@pytest.fixture(scope="module")
def root(built):
    return built / "work space"


@pytest.fixture(scope="module")
def values(built, root):
    """With the lines that Prefect gets: the log of the run, and the results."""
    printed = (built / "repro.log").read_text() + run(root, "mobility", "results")
    return [*published_values(root), *text_values("the log", printed)]


def table(root, name):
    return pd.read_csv(root / "reports" / "tables" / f"{name}.csv")


def gated(true_counts):
    return (5 * (true_counts[true_counts >= MIN_COUNT] / 5).round()).to_dict()


def test_each_number_is_known_and_each_count_of_people_is_rounded(values):
    assert faults(values, MIN_COUNT) == []
    with_people = {each.source.rpartition("/")[2] for each in values if each.is_number and each.is_in(PEOPLE)}
    assert with_people >= {"validation.json", "discretize.json", "strata.parquet", "crowds.csv", "index.html"}


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        ("tables/new.csv", "location,guests\n1,20\n", "is guests a count of people?"),
        ("tables/new.csv", "location,users\n1,21\n", "users is 21"),
        ("new.json", '{"days": [{"users": 10}]}', "days.users is 10"),
        ("new.html", "<p>Of 1,416 visitors</p>", "visitors is 1416"),
    ],
)
def test_the_walk_finds_what_missed_the_gate(root, tmp_path, name, content, fault):
    shutil.copytree(root / "mlflow" / "store", tmp_path / "mlflow" / "store", ignore=lambda *_: ["artifacts"])
    (tmp_path / "reports" / "tables").mkdir(parents=True)
    (tmp_path / "reports" / name).write_text(content)
    assert faults(published_values(tmp_path), MIN_COUNT) == [f"reports/{name}: {fault}"]


def test_a_label_that_one_person_holds_and_the_ids_are_nowhere(root, values):
    groups = pd.read_parquet(root / "data" / "records" / "summaries" / "groups.parquet").set_index("group")
    assert groups.loc[LONE_LABEL, "users"] == 1

    def sources_of(word):
        return {each.source for each in values if isinstance(each.value, str) and re.search(word, each.value)}

    assert sources_of(rf"\b{LONE_LABEL}\b|{MARK}") == set()
    assert {"domain.json", "groups.csv", "the log"} <= {source.rpartition("/")[2] for source in sources_of(r"\bNL\b")}


def test_a_row_that_is_withheld_has_no_figure(root):
    withheld_rows = 0
    for file in root.glob("reports/details/evaluation/*/*.parquet"):
        rows = pd.read_parquet(file)
        people = rows.filter(regex=f"^({PEOPLE})$")
        withheld = rows[people.isna().any(axis="columns")]
        assert withheld.select_dtypes("number").drop(columns=["top", "bin"], errors="ignore").isna().all(axis=None)
        assert (rows["examples"].dropna() % 5 == 0).all()
        withheld_rows += len(withheld)
    assert withheld_rows


def test_counts_and_totals_are_those_of_the_true_data(root):
    dataset = Dataset(root / "data")
    steps = dataset.sequences()
    steps["hour"] = steps["time"].dt.tz_convert(dataset.domain.clock.timezone).dt.strftime("%H:00")
    everyone = table(root, "crowds").query("group == '(all)'").set_index("location").filter(like=":00")
    assert everyone.stack().dropna().to_dict() == gated(steps.groupby(["location", "hour"])["user"].nunique())

    locations = table(root, "locations").set_index("location")["users"]
    assert locations.to_dict() == gated(dataset.locations.set_index("location")["users"])

    days = pd.read_parquet(root / "data" / "records" / "summaries" / "days.parquet")
    true_users = days.set_index(days["day"].dt.strftime("%Y-%m-%d"))["users"]
    assert table(root, "days").set_index("day")["users"].dropna().to_dict() == gated(true_users)


def test_a_bundles_shares_are_those_of_the_published_counts(root):
    bundle = next(root.glob("mlflow/store/artifacts/next-location/**/bundle.json"))
    true_users = Dataset(root / "data").locations["users"]
    total = 5 * round(true_users.sum() / 5)
    shares = {str(location): float(f"{users / total:.2g}") for location, users in gated(true_users).items()}
    assert json.loads(bundle.read_text())["mix"]["location"] == shares


def test_users_by_status_pass_the_gate_on_their_way_to_a_log():
    outcome = Outcome(users={"ok": 2224, "unknown_cell": 1}, drift=[], as_of=None, stray_rows=0, feed=[])
    assert describe_outcome(outcome, MIN_COUNT).endswith("Users: 2,225 ok, <16 unknown_cell.")


def test_the_funnel_does_not_tell_that_a_rule_removed_two_visitors(tmp_path):
    rows = [
        (f"u{user}", f"2024-05-01 {hour}:00", lat, 9, "IS" if user < 2 else "DE")
        for user in range(50)
        for hour, lat in ((10, 45.0), (11, 45.1))
    ]
    events = pd.DataFrame(rows, columns=["user_id", "timestamp", "lat", "lon", "nationality"])
    events.to_csv(tmp_path / "events.csv", index=False)
    changes = sets("visitors.exclude_groups=[IS]", "window=1")
    printed = run(tmp_path, "mobility", "init", "w", "--events", "events.csv", *changes)
    printed += "".join(run(tmp_path / "w", "mobility", "stage", stage) for stage in ("validate", "discretize"))
    funnel = report(tmp_path / "w", "discretize")["funnel"]
    assert funnel["input"] == {"users": 50, "events": 100}
    assert funnel["visitors.exclude_groups"] == {"users": 50, "events": 96}
    assert re.search(r"exclude_groups +50 +96", printed)
    assert not re.search(r"\bIS\b", printed)
