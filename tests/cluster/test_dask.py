"""A real scheduler and two worker processes on loopback."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pytest
from distributed import Client

import mobility_core as mc
from mobility_core.execution import cluster
from mobility_core.execution.shards import map_shards
from tests.ports import free_ports
from tests.workspaces import environment


@contextmanager
def dask(folder, *arguments):
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    command = [sys.executable, "-m", "dask", *arguments, *local]
    with subprocess.Popen(command, cwd=folder, env=environment(), stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    [port] = free_ports(1)
    address = f"tcp://127.0.0.1:{port}"
    worker = ["worker", address, "--nthreads", "1", "--no-nanny"]
    with (
        dask(folder, "scheduler", "--port", str(port)),
        dask(folder, *worker),
        dask(folder, *worker),
        Client(address, timeout=60, set_as_default=False) as client,
    ):
        client.wait_for_workers(2, timeout=60)
        yield client


@pytest.fixture
def client(running, monkeypatch):
    monkeypatch.setenv("DASK_SCHEDULER_ADDRESS", running.scheduler.address)
    monkeypatch.setenv("MOBILITY_SHARDS", "4")
    return running


def everything(export):
    """Validation, discretization, linking, evaluation, scoring and statistics."""
    events, pair = export / "events", ("NL", "DE")
    data = mc.prepare(events, export / "cells.csv", window=2, translation={"pairs": [pair], "horizon": 2})
    gmm, marginal = mc.train("gmm", data), mc.train("marginal", data, pair)
    counts = pd.DataFrame([data.validation.rejected])
    evaluations = [mc.evaluate([gmm]), mc.evaluate([marginal], pair)]
    statistics = mc.stats(events, export / "cells.csv", by="week", by_group=True, flows=True)
    return [counts, data.dataset.sequences(), *evaluations, mc.score(gmm, events), *statistics]


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    from mobility_core.records.simulator import write_simulation

    export = tmp_path_factory.mktemp("export")
    write_simulation(export, 1500, 0)
    return export, everything(export)


def finished(client):
    return client.run(lambda dask_worker: dask_worker.state.executed_count)


def test_the_cluster_gives_the_local_result(local, client):
    for ours, theirs in zip(local[1], everything(local[0]), strict=True):
        pd.testing.assert_frame_equal(ours, theirs)
    assert min(finished(client).values()) > 10


def test_a_worker_that_cannot_see_the_data_is_named(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("only-here").touch()
    with pytest.raises(mc.SettingsError, match="cannot see only-here"):
        list(map_shards(str, [Path("only-here")]))


def test_a_worker_of_another_version_is_named(client, monkeypatch):
    monkeypatch.setattr(cluster, "code_version", lambda: "newer")
    with pytest.raises(mc.SettingsError, match="another version of mobility-core"):
        list(map_shards(str, [1]))


def test_an_unreachable_scheduler_is_named(monkeypatch):
    [port] = free_ports(1)
    monkeypatch.setenv("DASK_SCHEDULER_ADDRESS", f"tcp://127.0.0.1:{port}")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with pytest.raises(cluster.ClusterError, match="No Dask scheduler answers"):
        list(map_shards(str, [1]))


def test_a_killed_worker_changes_nothing(local, client):
    victim, pid = next(iter(client.run(os.getpid).items()))
    before = finished(client)[victim]

    def kill_when_busy():
        def busy(dask_worker):
            return dask_worker.state.executed_count > before + 4 and dask_worker.state.executing_count > 0

        while not client.run(busy, workers=[victim])[victim]:
            time.sleep(0.005)
        os.kill(pid, signal.SIGKILL)

    threading.Thread(target=kill_when_busy, daemon=True).start()
    for ours, theirs in zip(local[1], everything(local[0]), strict=True):
        pd.testing.assert_frame_equal(ours, theirs)
    assert len(client.nthreads()) == 1
