"""`mobility init` and `add`: the check of a sample, and copies that are read as their originals."""

import pandas as pd
import pytest

from flows.workspace.paths import Workspace
from flows.workspace.scaffold import create_demo, create_workspace
from flows.workspace.snapshots import add_snapshot
from mobility_core.errors import SettingsError
from mobility_core.records.reader import Snapshot, read_records
from mobility_core.records.simulator import write_simulation
from tests.toys import walkers
from tests.workspaces import run, sets

NAIROBI = "cell_id,lat,lon\nA,-1.28,36.82\nB,-1.32,36.93\n"
TRACK = "a\nb\nc\nd\n0,2,255,Track,0,0,2,0\n0\n45.0,9.0,0,300,45413.5,2024-05-01,12:00:00\n"


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return write


def calls(header="sim,when,cell_id,mcc"):
    rows = [f"u{user},2024-05-01T{7 + hour:02}:30Z,{'AB'[hour]},262" for user in range(20) for hour in range(2)]
    return "\n".join([header, *rows, "rare,2024-05-01T08:00Z,A,274", ""])


def test_init_shows_how_it_reads_and_writes_down_the_zone(tmp_path, write):
    files = ["--events", write("calls.csv", calls()), "--cells", write("cells.csv", NAIROBI)]
    printed = run(tmp_path, "mobility", "init", "w", *files, *sets("input.columns={user: sim, time: when}"))
    assert [" ".join(line.split()) for line in printed.splitlines()[:8]] == [
        "All 41 rows are read like this:",
        "columns user: sim, time: when, cell: cell_id, group: mcc",
        "cell table cell: cell_id, lat: lat, lon: lon",
        "time zone Africa/Nairobi",
        "local times 2024-05-01 10:30 to 2024-05-01 11:30",
        "groups DE",  # one visitor from Iceland is too few to show
        "area 1.32°S to 1.28°S, 36.82°E to 36.93°E, centred near Nairobi",
        "rejected none",
    ]
    assert Workspace(tmp_path / "w").params.input.timezone == "Africa/Nairobi"


def test_a_refusal_leaves_nothing_and_its_advice_works(tmp_path, write):
    init = ["mobility", "init", "w", "--events", write("calls.csv", calls("sim,timestamp,cell_id,mcc"))]
    refusal = run(tmp_path, *init, status=65)
    assert "--set 'input.columns={user: COLUMN}'" in refusal
    assert not (tmp_path / "w").exists()

    assert "mobility add --cells" in run(tmp_path, *init, *sets("input.columns={user: sim}"))
    assert "Africa/Nairobi" in run(tmp_path / "w", "mobility", "add", "--cells", write("cells.csv", NAIROBI))
    assert Workspace(tmp_path / "w").params.input.timezone == "Africa/Nairobi"


def test_init_says_which_kind_of_code_it_assumed(tmp_path, write):
    events = write("calls.csv", calls("user_id,timestamp,cell_id,nationality"))
    assert "mobile country codes" in create_workspace(tmp_path / "w", [str(events)], [], [])


def test_a_faulty_snapshot_can_be_taken_out_as_advised(tmp_path, write):
    run(tmp_path, "mobility", "init", "w", "--events", write("a.csv", walkers(40).to_csv()))
    add_snapshot(Workspace(tmp_path / "w"), [write("b.csv", "what,else\na,b\n")], [], "bad")
    advice = "mobility remove bad"
    assert advice in run(tmp_path / "w", "dvc", "repro", "validate", status=255)
    run(tmp_path / "w", *advice.split(), "--yes")
    run(tmp_path / "w", "dvc", "repro", "validate")


def events_in_a_new_workspace(tmp_path, sources, *changes):
    """`user_id, group` of each event that the workspace's copy gives."""
    create_workspace(tmp_path / "w", list(map(str, sources)), [], ["input.timezone=UTC", *changes])
    workspace = Workspace(tmp_path / "w")
    snapshot = Snapshot("copy", list(workspace.raw.glob("*/events")))
    read_records([snapshot], tmp_path / "out", workspace.params.input, workspace.params.clean)
    events = pd.read_parquet(tmp_path / "out" / "events")[["user_id", "group"]].astype(object).fillna("")
    return sorted(events.itertuples(index=False, name=None))


def seen(user):
    return f"user_id,timestamp,lat,lon\n{user},2024-05-01 10:00,45,9\n"


def test_linked_subfolders_are_copied(tmp_path, write):
    write("exports/a.csv", seen("a"))
    (tmp_path / "exports" / "linked").symlink_to(write("elsewhere/b.csv", seen("b")).parent)
    (tmp_path / "exports" / "loop").symlink_to(tmp_path / "exports")
    assert events_in_a_new_workspace(tmp_path, [tmp_path / "exports"]) == [("a", ""), ("b", "")]


def test_a_named_partition_keeps_its_columns(tmp_path, write):
    folder = write("lake/nationality=NL/day=1/a.csv", seen("a")).parent
    file = write("lake/nationality=DE/day=1/a.csv", seen("b"))
    assert events_in_a_new_workspace(tmp_path, [folder, file]) == [("a", "NL"), ("b", "DE")]


def test_namesakes_and_names_that_a_folder_would_hide_are_kept(tmp_path, write):
    files = [write("x/a.csv", seen("a")), write("y/a.csv", seen("b")), write("_export.csv", seen("c"))]
    assert events_in_a_new_workspace(tmp_path, files) == [("a", ""), ("b", ""), ("c", "")]


def test_a_folder_that_names_the_user_is_kept(tmp_path, write):
    files = [write(f"{user}/may/a.csv", "timestamp,lat,lon\n2024-05-01 10:00,45,9\n") for user in ("u1", "u2")]
    assert events_in_a_new_workspace(tmp_path, files, "input.columns={user: (folder 2)}") == [("u1", ""), ("u2", "")]


def test_a_track_of_geolife_keeps_its_person(tmp_path, write):
    assert events_in_a_new_workspace(tmp_path, [write("Data/007/Trajectory/a.plt", TRACK)]) == [("007", "")]


def test_the_demo_takes_simulated_records_only(tmp_path, write):
    create_demo(tmp_path / "demo", [])
    workspace = Workspace(tmp_path / "demo")
    with pytest.raises(SettingsError, match="mobility init"):
        add_snapshot(workspace, [write("real.csv", seen("a"))], [])
    assert not workspace.raw.exists()

    write_simulation(tmp_path / "more", users=5, seed=1)
    assert add_snapshot(workspace, [tmp_path / "more" / "events"], [], "more") == "more"


def test_a_change_of_the_workspaces_expectations_gates_the_next_run(tmp_path, write):
    run(tmp_path, "mobility", "init", "w", "--events", write("a.csv", walkers(40).to_csv()))
    run(tmp_path / "w", "dvc", "repro", "validate")
    write("w/expectations.yaml", "days: [{type: expect_column_values_to_be_between, column: users, min_value: 50}]")
    assert "Expectation 1 of days" in run(tmp_path / "w", "dvc", "repro", "validate", status=255)
