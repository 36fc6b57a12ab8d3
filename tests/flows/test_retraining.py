"""The life of a champion: crashes, challengers, a rollback and a pin."""

import json
import signal
import sqlite3
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

from flows.workspace.params import read_changed
from flows.workspace.yaml_files import yaml_text
from tests.flows.test_pipeline import ran
from tests.workspaces import environment, report, run, write_export


def change(workspace, *changes):
    file = workspace / "params.yaml"
    file.write_text(yaml_text(read_changed(file, changes)))


def state(workspace):
    return report(workspace, "registry")["next-location"]


def kill_dvc(workspace, stage, ready, shell="/bin/sh"):
    """Kill `dvc` alone, as the system would, once it is `ready`. Nothing that it started may be left."""

    def is_ready():
        with suppress(FileNotFoundError):  # a draft's folder may go while it is searched
            return ready()

    command, variables = ["dvc", "repro", stage], environment(SHELL=shell)
    with subprocess.Popen(command, cwd=workspace, env=variables, stdout=subprocess.DEVNULL) as dvc:
        try:
            while not is_ready():
                assert dvc.poll() is None
                time.sleep(0.02)
            started = psutil.Process(dvc.pid).children(recursive=True)
        finally:
            dvc.send_signal(signal.SIGKILL)
    assert started
    deadline = time.monotonic() + 20
    while any(map(at_work, started)):
        assert time.monotonic() < deadline, "The stage outlived dvc"
        time.sleep(0.05)


def at_work(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("shell", ["/bin/sh", "/bin/bash"])
def test_a_stage_ends_with_dvc_under_any_shell(tmp_path, shell):
    run(tmp_path, "mobility", "init", ".", "--demo", "--set", "simulate.demo.users=50000000")
    kill_dvc(tmp_path, "simulate", lambda: any(tmp_path.glob("data/**/*.parquet")), shell)


def test_the_life_of_a_champion(workspace, tmp_path):
    fresh = write_export(tmp_path / "fresh", users=50, seed=9) / "events.csv"
    first = state(workspace)
    assert first["champion"]["model"] in ("stay", "gmm")  # the network is barely trained
    assert first["decisions"]["lstm"] == f"Not promoted: {first['challenger']} ranks above it."

    # A well-trained network is killed on the way. The champion still scores, and the next run resumes and wins.
    change(workspace, "translation.pairs=[]", "pair_models={}", "models.lstm={units: 48, layers: 1, max_epochs: 20}")
    kill_dvc(workspace, "register", lambda: any(workspace.glob("data/work/checkpoints/lstm/*/fit.npz")))
    assert f"/{first['champion']['version']} (" in run(workspace, "mobility", "score", fresh, "--out", "a.csv")
    output = run(workspace, "dvc", "repro", "register")
    assert "lstm resumes from its checkpoint" in output
    assert {stage for stage in ran(output) if stage.startswith("train")} == {"train@lstm"}
    better = state(workspace)
    good = better["versions"]["lstm"]
    assert (better["champion"]["version"], better["aliases"]["lstm"]) == (good, good)
    with sqlite3.connect(workspace / "mlflow/store/mlflow.db") as db:
        tags = dict(
            db.execute("SELECT key, value FROM model_version_tags WHERE name = 'next-location' AND version = ?", [good])
        )
    figures = json.loads(tags["decision.champion"])["figures"]
    assert (
        figures["accuracy"]
        == report(workspace, "next_location")["lstm"]["accuracy_validation"]
        > figures["its_accuracy"]
    )

    # A rollback is pinned, and holds against the better version until the pin is lifted.
    run(workspace, "mobility", "promote", "next-location", "1")
    run(workspace, "dvc", "repro", "register")
    assert (state(workspace)["champion"]["version"], state(workspace)["pinned"]) == (1, True)
    run(workspace, "mobility", "promote", "next-location", "--unpin")
    run(workspace, "dvc", "repro", "register")
    assert state(workspace)["champion"]["version"] == good

    # A worse network is registered, and takes no alias.
    change(workspace, "models.lstm={units: 4, layers: 1, max_epochs: 0.02}")
    run(workspace, "dvc", "repro", "register")
    worse = state(workspace)
    assert worse["versions"]["lstm"] == good + 1
    assert worse["aliases"] == better["aliases"]
