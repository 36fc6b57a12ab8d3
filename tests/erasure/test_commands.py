"""`mobility forget`, `prune` and `remove` in real workspaces."""

import gzip
import os
import shutil
from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pytest

from flows.erasure.forget import plan_forget, search_for
from flows.erasure.plan import Plan, lock_for_erasure
from flows.erasure.prune import plan_expired_records
from flows.erasure.remove import plan_remove
from flows.erasure.scores import scores_of_versions_step
from flows.erasure.searching import Findings, note_start, search_everywhere, write_receipt
from flows.orchestration import inbox
from flows.orchestration.inbox_erasure import without_forgotten
from flows.registry import scoring
from flows.stages import discretize, validate
from flows.workspace.forgotten import keep_local_copy, read_forgotten
from flows.workspace.params import write_values
from flows.workspace.paths import Workspace
from flows.workspace.scaffold import create_demo, create_workspace
from flows.workspace.snapshots import add_snapshot
from flows.workspace.statistics import own_events, snapshot_events
from mobility_core.errors import DataError
from mobility_core.records.cleaning import CleanShard
from mobility_core.records.deliveries import Deliveries
from mobility_core.records.forgotten import NOBODY
from mobility_core.records.intervals import ALL_TIME
from mobility_core.records.store import EventStore
from mobility_core.records.values import user_numbers
from tests.stored.test_workspace import unpack
from tests.toys import walkers
from tests.workspaces import report, run

COMMIT = ("git", "-c", "user.name=test", "-c", "user.email=", "commit", "--quiet", "--message", "Go on")


def files_with(user, *folders):
    """A search of the test's own, for the id and for its key."""
    key = user_numbers(pa.array([user]))
    found = []
    for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
        content = path.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
        if content.startswith(b"PAR1"):
            content = pd.read_parquet(path).to_csv().encode()
        if user in path.name or any(word in content for word in (user.encode(), b"%d" % key[0], key.tobytes())):
            found.append(path)
    return found


def sequences(root):
    return pd.read_parquet(root / "data/sequences").sort_values(["user", "time"], ignore_index=True)


def scored(root, *events):
    scoring.run(scoring.Request(Workspace(root), events, out=root.parent / "scored.csv"), scoring.score)
    return pd.read_csv(root.parent / "scored.csv", dtype={"user_id": str})


def deliver(root, name, rows):
    """As the inbox's flow does, with the rows themselves for scores."""
    workspace = Workspace(root)
    rows.to_csv(inbox.inbox_folder(workspace) / name, index=False)

    def write(path, out):
        Deliveries(workspace.deliveries).remember(path, workspace.params.input, workspace.params.clean)
        pd.read_csv(path).rename(columns={"timestamp": "time"}).to_csv(out, index=False)

    for delivery in without_forgotten(workspace, inbox.find_arrivals(workspace, 0).ready):
        inbox.deliver(delivery, {"predictions.csv": write})


def test_a_forgotten_user_is_nowhere_and_the_others_are_as_if_that_user_had_never_been_there(
    built, workspace, tmp_path
):
    export = built / "export" / "events.csv"
    events = pd.read_csv(export, dtype=str)
    keys = pd.Series(user_numbers(pa.array(events["user_id"])))
    in_training = keys.isin(pd.read_parquet(workspace / "data/trained_on")["user"])
    gone = events[in_training].sort_values("timestamp")["user_id"].iloc[-1]
    late = events.sort_values("timestamp").tail(300)
    (tmp_path / "ids.txt").write_text(gone + "\n")
    deliver(workspace, f"calls-{gone}.csv.gz", pd.concat([late, events[events["user_id"] == gone]]))
    deliver(workspace, "deleted.csv", events[events["user_id"].isin([gone, events["user_id"][0]])])
    (workspace / "data/inbox/deleted.csv").unlink()
    remote = tmp_path / "remote"
    run(workspace, "dvc", "remote", "add", "--default", "store", remote)
    run(workspace, "dvc", "push", "--run-cache")
    places = {path.relative_to(workspace).parts[:2] for path in files_with(gone, workspace)}
    assert places >= {("data", name) for name in ("raw", "records", "sequences", "trained_on", "inbox", "scores")} | {
        (".dvc", "cache")
    }

    refusal = run(workspace, "mobility", "forget", tmp_path / "ids.txt", status=2)
    assert "data/inbox" in refusal
    assert "--yes" in refusal
    assert not read_forgotten(Workspace(workspace))

    printed = run(workspace, "mobility", "forget", tmp_path / "ids.txt", "--yes")
    assert "no forgotten user is in any" in printed
    assert "the DVC remote store: run this command again with --remote" in printed
    assert gone not in printed
    assert not files_with(gone, workspace)
    assert files_with(gone, remote)
    assert not inbox.find_arrivals(Workspace(workspace), 0).ready
    assert len(Deliveries(Workspace(workspace).deliveries).all()) == 2

    run(workspace, "mobility", "forget", "--remote", "--yes")
    assert not files_with(gone, remote)
    answered = set(scored(workspace)["user_id"])
    assert answered > set(late["user_id"]) - {gone}
    assert gone not in answered | set(scored(workspace, export)["user_id"])

    add_snapshot(Workspace(workspace), [export], [], "again")
    deliver(workspace, "later.csv", pd.concat([late, events[events["user_id"] == gone]]))
    run(workspace, "dvc", "repro", "discretize")
    assert not files_with(gone, workspace)

    events[events["user_id"] != gone].to_csv(tmp_path / "without.csv", index=False)
    cells = [str(built / "export" / "cells.csv")]
    create_workspace(tmp_path / "never", [str(tmp_path / "without.csv")], cells, ["discretize.resolution_km=10"])
    validate.run(Workspace(tmp_path / "never"))
    discretize.run(Workspace(tmp_path / "never"))
    pd.testing.assert_frame_equal(sequences(workspace), sequences(tmp_path / "never"))

    run(workspace, "git", "add", ".")
    run(workspace, *COMMIT)
    run(tmp_path, "git", "clone", "--quiet", workspace, "clone")
    run(tmp_path / "clone", "dvc", "pull", "data/raw/_forgotten.dvc")
    assert read_forgotten(Workspace(tmp_path / "clone")).has_id([gone])
    assert not (workspace / "data/rescued").exists()


def walks(users):
    return walkers(users, prefix="MARKEDUSER")


@pytest.fixture(scope="module")
def small_original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    walks(12).to_csv(folder / "first.csv", index=False)
    create_workspace(folder / "w", [str(folder / "first.csv")], [], [])
    return folder / "w"


@pytest.fixture
def small(small_original, tmp_path, monkeypatch):
    """A workspace that has never run, as the current folder. `../ids.txt` lists one of its users."""
    (tmp_path / "ids.txt").write_text(walks(12)["user_id"].iloc[0])
    monkeypatch.chdir(shutil.copytree(small_original, tmp_path / "w"))
    return tmp_path / "w"


def forget_in_process(root, steps=slice(None)):
    with lock_for_erasure(Workspace(root), with_remotes=False) as locked:
        search = search_for(locked, [(root.parent / "ids.txt").read_text()])
        plan = plan_forget(locked, search)
        Plan(plan.steps[steps]).carry_out()
        return search_everywhere(locked, plan, search, list_file=None)


def raw_rows(folder):
    return pd.concat(map(pd.read_csv, sorted(folder.glob("*/events/*.csv"))), ignore_index=True)


def test_a_run_that_stops_before_the_snapshot_is_versioned_is_finished_by_the_next(small):
    before = raw_rows(small / "data/raw")
    gone = before["user_id"][0]
    assert not forget_in_process(small, steps=slice(-4)).is_clean
    assert not files_with(gone, small / "data")
    assert forget_in_process(small).is_clean
    assert not files_with(gone, small)
    shutil.rmtree(next(small.glob("data/raw/*/")))
    run(small, "dvc", "checkout", *(path.relative_to(small) for path in small.glob("data/raw/*.dvc")))
    pd.testing.assert_frame_equal(
        raw_rows(small / "data/raw"), before[before["user_id"] != gone].reset_index(drop=True)
    )


def test_a_snapshot_that_only_the_cache_has_is_rescued_and_the_list_outlives_a_checkout(small):
    earlier = walks(20)
    gone = earlier["user_id"].iloc[0]
    earlier.to_csv(small.parent / "earlier.csv", index=False)
    add_snapshot(Workspace(small), [small.parent / "earlier.csv"], [], "earlier")
    run(small, "dvc", "remove", "--outs", "data/raw/earlier.dvc")
    assert forget_in_process(small).is_clean
    assert not files_with(gone, small)
    assert set(raw_rows(small / "data/rescued")["user_id"]) == set(earlier["user_id"]) - {gone}

    for path in small.glob("data/raw/_forgotten*"):
        path.unlink()
    shutil.copy(small.parent / "earlier.csv", next(small.glob("data/raw/*/events")))
    validate.run(Workspace(small))
    assert sum(file.rows_around(ALL_TIME) for file in EventStore(small / "data/records").files) == (11 + 19) * 8
    assert not files_with(gone, small / "data/records")


def test_what_another_workspace_needs_stays_and_fails_the_search_with_the_users_own_files(small, tmp_path):
    run(small, "dvc", "remote", "add", "--default", "shared", tmp_path / "remote")
    other = shutil.copytree(small, tmp_path / "other")
    add_snapshot(Workspace(other), list(small.glob("data/raw/*/events/*")), [], "its-own")
    run(other, "dvc", "push", *(path.relative_to(other) for path in other.glob("data/raw/*.dvc")))
    gone = (tmp_path / "ids.txt").read_text()
    shared = files_with(gone, tmp_path / "remote")
    (small / f"notes-{gone}.txt").write_text("")

    printed = run(small, "mobility", "forget", "../ids.txt", "--remote", "--yes", status=1)
    assert "NOT COMPLETE" in printed
    assert "notes-forgotten.txt" in printed
    assert str(shared[0]) in printed
    assert files_with(gone, tmp_path / "remote") == shared
    assert gone not in printed + next(small.glob(".mobility/receipts/*")).read_text()


def test_a_file_that_the_reader_refuses_may_hide_a_short_id_so_the_search_fails(small):
    (small.parent / "ids.txt").write_text("7")
    assert forget_in_process(small).is_clean
    (inbox.inbox_folder(Workspace(small)) / "odd.csv").write_text("who,when\n7,noon\n")
    assert not forget_in_process(small).is_clean
    with pytest.raises(DataError, match="Nothing was added"):
        add_snapshot(Workspace(small), [small / "data/inbox/odd.csv"], [], "odd")
    assert not (small / "data/raw/odd").exists()


def plan_expiry_of(root, limit):
    with lock_for_erasure(Workspace(root), with_remotes=False) as locked:
        return plan_expired_records(locked, limit)


def test_no_erasure_follows_a_link_to_the_users_own_exports(small, tmp_path):
    exports = tmp_path / "exports"
    exports.mkdir()
    walks(12).assign(timestamp="2001-01-01 10:00").to_csv(exports / "a.csv", index=False)
    before = (exports / "a.csv").read_bytes()
    for link in (inbox.inbox_folder(Workspace(small)) / "feed", small / "data/raw/archive", small / "data/scores"):
        link.symlink_to(exports)

    plan = plan_expiry_of(small, datetime(2002, 1, 1, tzinfo=UTC))
    assert not plan.removes_anything
    assert sum("is a link out of data/" in note for note in plan.notes) == 3
    assert not forget_in_process(small).is_clean
    without_forgotten(Workspace(small), inbox.all_deliveries(Workspace(small)))
    assert (exports / "a.csv").read_bytes() == before


def test_old_files_that_the_inbox_does_not_read_expire_too(small):
    folder = inbox.inbox_folder(Workspace(small))
    (folder / "spark/_temporary").mkdir(parents=True)
    for name in ("old.csv.part", "_old.csv", "spark/a.csv", "spark/_temporary/b.csv", "cells/a.csv"):
        walks(1).assign(timestamp="2001-01-01 10:00").to_csv(folder / name, index=False)
    (folder / "_notes.txt").write_text("Ask the network team.")
    for path in folder.rglob("*"):
        os.utime(path, (0, 0))
    (folder / "new.csv.part").write_text("user_id")

    plan = plan_expiry_of(small, datetime(2002, 1, 1, tzinfo=UTC))
    [step] = [step for step in plan.steps if step.loss]
    step.take()
    left = {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}
    assert left == {"cells/a.csv", "_notes.txt", "new.csv.part"}
    assert plan.notes[-1].endswith("cannot be read: 1.")


def test_a_receipt_has_what_a_stopped_run_began(small):
    with lock_for_erasure(Workspace(small), with_remotes=False) as locked:
        search = search_for(locked, [(small.parent / "ids.txt").read_text()])
        note_start(locked, plan_forget(locked, search))
        receipt = write_receipt(locked, Plan(), search, Findings(), stopped_runs=note_start(locked, Plan()))
        assert "8 rows in 1 file" in receipt.partition("which was stopped")[2]
        assert not note_start(locked, Plan())


def test_statistics_pass_over_users_who_are_listed_and_not_yet_erased(small):
    workspace = Workspace(small)
    validate.run(workspace)
    gone = (small.parent / "ids.txt").read_text()
    keep_local_copy(workspace, NOBODY.with_ids([gone]))
    for events in (snapshot_events(workspace), own_events(workspace, [], small)):
        counted = pa.concat_tables(events.map(CleanShard.events, ALL_TIME))
        assert set(counted["user_id"].to_pylist()) == set(walks(12)["user_id"]) - {gone}


def test_a_simulated_snapshot_is_made_again_without_the_user(tmp_path, monkeypatch):
    """The stage has the same inputs as before, so DVC looks for it in the run cache."""
    root = tmp_path / "w"
    create_demo(root, ["simulate.demo.users=20"])
    monkeypatch.chdir(root)
    run(root, "dvc", "repro", "simulate")
    users = set(pd.read_parquet(root / "data/raw/demo/events")["user_id"])
    (tmp_path / "ids.txt").write_text(min(users))
    assert forget_in_process(root).is_clean
    assert "Running stage 'simulate@demo'" in run(root, "dvc", "repro", "simulate")
    assert set(pd.read_parquet(root / "data/raw/demo/events")["user_id"]) == users - {min(users)}
    assert not files_with(min(users), root)


def test_prune_deletes_no_record_by_default_and_then_the_old_ones_everywhere(built, workspace):
    events = pd.read_csv(built / "export" / "events.csv")
    times = pd.to_datetime(events["timestamp"])
    deliver(workspace, "all.csv", events.sample(2000, random_state=0))
    assert "There is nothing to remove" in run(workspace, "mobility", "prune")

    days = (datetime.now(UTC) - times.median()).days
    write_values(workspace / "params.yaml", {"retention.days": days})
    assert "retention" not in (workspace / "dvc.lock").read_text()
    printed = run(workspace, "mobility", "prune", "--yes")
    limit = pd.Timestamp(printed.partition("the records before ")[2].partition(" go")[0])
    assert pd.Timedelta(days=days) <= datetime.now(UTC) - limit < pd.Timedelta(days=days, hours=2)

    pd.testing.assert_frame_equal(raw_rows(workspace / "data/raw"), events[times >= limit].reset_index(drop=True))
    last_seen = times.groupby(events["user_id"]).max()
    delivered = last_seen[last_seen.index.isin(events.sample(2000, random_state=0)["user_id"])]
    assert not files_with(delivered[delivered < limit].index[-1], workspace)
    assert len(Deliveries(Workspace(workspace).deliveries).all()) == 1
    assert set(scored(workspace)["user_id"]) <= set(last_seen[last_seen >= limit].index)
    assert pd.read_parquet(workspace / "data/trained_on")["time"].min() >= limit
    assert not (workspace / "data/sequences").exists()


@pytest.mark.parametrize("command", ["remove", "prune"])
def test_a_cell_table_outlives_its_events_in_a_workspace_of_the_first_release(tmp_path, command):
    root = unpack(tmp_path)
    [first] = [path.parent for path in root.glob("data/raw/*/cells")]
    content = (first / "events/week1.csv").read_bytes()
    second = pd.read_csv(root / "data/raw/week2/events/week2.csv")
    second["timestamp"] = pd.to_datetime(second["timestamp"]) + pd.Timedelta(days=100)
    second.to_csv(root / "data/raw/week2/events/week2.csv", index=False)
    run(root, "mobility", "upgrade")
    if command == "remove":
        assert f"as the snapshot {first.name}-cells" in run(root, "mobility", "remove", first.name, "--yes")
        assert "only a cell table" in run(root, "mobility", "remove", f"{first.name}-cells", "--yes", status=2)
        assert not first.exists()
    else:
        days = (datetime.now(UTC).date() - second["timestamp"].min().date()).days + 10
        write_values(root / "params.yaml", {"retention.days": days})
        run(root, "mobility", "prune", "--yes")

    assert not [path for path in root.rglob("*") if path.is_file() and path.read_bytes() == content]
    validate.run(Workspace(root))
    assert report(root, "validation")["rows_kept"] == len(second)
    assert len(scored(root))


def test_a_cell_table_that_came_with_older_events_still_holds_only_for_their_time(tmp_path, monkeypatch):
    for name, day, lat in (("new", 20, 45.0), ("old", 10, 45.1)):
        (tmp_path / f"{name}.csv").write_text(f"user_id,timestamp,cell_id\na,2024-05-{day} 10:00,A\n")
        (tmp_path / f"{name}-cells.csv").write_text(f"cell_id,lat,lon\nA,{lat},11\n")
    root = tmp_path / "w"
    create_workspace(root, [str(tmp_path / "new.csv")], [str(tmp_path / "new-cells.csv")], [])
    add_snapshot(Workspace(root), [tmp_path / "old.csv"], [tmp_path / "old-cells.csv"], "old")
    validate.run(Workspace(root))
    before = EventStore(root / "data/records").cell_table
    assert before["lat"].tolist() == [45.0, 45.1, 45.0]

    monkeypatch.chdir(root)
    with lock_for_erasure(Workspace(root), with_remotes=False) as locked:
        plan_remove(locked, "old", with_cells=False).carry_out()
    validate.run(Workspace(root))
    pd.testing.assert_frame_equal(EventStore(root / "data/records").cell_table, before)


def test_prune_frees_the_scores_of_the_versions_that_go(small):
    for name, models in {"old": ["m/1 (gmm)", None], "both": ["m/1 (gmm)", "m/2 (gmm)"]}.items():
        (small / "data/scores/inbox" / name).mkdir(parents=True)
        pd.DataFrame({"user_id": "a", "model": models}).to_csv(small / "data/scores/inbox" / name / "predictions.csv")
    with lock_for_erasure(Workspace(small), with_remotes=False) as locked:
        scores_of_versions_step(locked, {"m/1 (gmm)"}).take()
    assert [path.name for path in small.glob("data/scores/inbox/*")] == ["both"]
