"""Addresses in place of paths, against SeaweedFS: a real S3-compatible server, started on loopback."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import suppress

import pandas as pd
import pytest

import mobility_core as mc
from mobility_core.remote import local_inputs
from tests.ports import free_ports
from tests.toys import KEEP_ALL, walkers
from tests.workspaces import run, sets

KEY = "test-key"
SECRET = "test-secret"
START_ATTEMPTS = 3
PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


@pytest.fixture(scope="module")
def s3_port(tmp_path_factory):
    """That of a running SeaweedFS. Its four parts start one after another, and now and then one does not come up."""
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS is not installed")
    identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    for _ in range(START_ATTEMPTS):
        folder = tmp_path_factory.mktemp("s3")
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        ports = dict(zip(PORTS, free_ports(len(PORTS)), strict=True))
        command = [
            *("weed", "server", "-s3", "-dir=.", "-s3.config=s3.json", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0", "-master.telemetry=false", "-master.volumeSizeLimitMB=64"),
            *(f"-{name}={port}" for name, port in ports.items()),
        ]
        log_file = folder / "weed.log"
        with log_file.open("w") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server:
            try:
                if starts_listening(server, ports["s3.port"]):
                    yield ports["s3.port"]
                    return
            finally:
                server.kill()
    pytest.fail(f"SeaweedFS did not start:\n{log_file.read_text()[-2000:]}")


@pytest.fixture(scope="module")
def s3(s3_port):
    """The server's file system, with the bucket `cdr`. The environment holds its address and credentials."""
    s3fs = pytest.importorskip("s3fs")
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3_port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        storage = s3fs.S3FileSystem(use_listings_cache=False, skip_instance_cache=True)
        storage.mkdir("cdr")
        yield storage


def starts_listening(server, port):
    deadline = time.monotonic() + 90
    while time.monotonic() < deadline and server.poll() is None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True
        time.sleep(0.2)
    return False


def test_init_and_add_copy_a_partitioned_prefix(s3, tmp_path):
    for group, rows in walkers(40).groupby("nationality"):
        s3.pipe(f"cdr/exports/nationality={group}/part 0.csv", rows.drop(columns="nationality").to_csv().encode())
    s3.pipe("cdr/exports/_SUCCESS", b"")

    printed = run(tmp_path, "mobility", "init", "w", "--events", "s3://cdr/exports/nationality=NL", *sets("window=2"))
    assert "All 160 rows" in printed
    assert [path.name for path in tmp_path.iterdir()] == ["w"]
    run(tmp_path / "w", "mobility", "add", "s3://cdr/exports/*=DE/*.csv", "--name", "german")
    assert "320 rows: 320 kept" in run(tmp_path / "w", "dvc", "repro", "validate")
    groups = pd.read_parquet(tmp_path / "w/data/records/summaries/groups.parquet")
    assert dict(zip(groups["group"], groups["users"], strict=True)) == {"DE": 20, "NL": 20}


def test_answers_are_those_for_local_files(s3, built, workspace, tmp_path):
    events = built / "export" / "events.csv"
    s3.put(str(events), "cdr/today/events.csv")
    s3.put(str(built / "export" / "cells.csv"), "cdr/cells.csv")

    run(workspace, "mobility", "score", events, "--out", tmp_path / "next.csv")
    run(
        workspace, "mobility", "score", "s3://cdr/today/", "--cells", "s3://cdr/cells.csv", "--out", "s3://cdr/next.csv"
    )
    assert s3.cat("cdr/next.csv") == (tmp_path / "next.csv").read_bytes()

    run(workspace, "mobility", "forecast", events, "--out", "s3://cdr/a.csv", "--flows", "s3://cdr/flows.csv")
    assert s3.cat("cdr/a.csv").startswith(b"time,location,")
    assert s3.cat("cdr/flows.csv").startswith(b"time,origin,")
    assert not list(workspace.glob("data/work/.*"))


def test_the_library_reads_an_address(s3):
    s3.pipe("cdr/walkers.csv", walkers(40).to_csv().encode())
    assert mc.prepare("s3://cdr/walkers.csv", window=2, **KEEP_ALL).validation.rows_kept == 320


def test_faults_are_named_and_nothing_is_overwritten(s3, workspace):
    s3.pipe("cdr/kept/events.csv", b"mine")
    score = ("mobility", "score", "s3://cdr/kept")
    assert "would overwrite s3://cdr/kept" in run(workspace, *score, "--out", "s3://cdr/kept/events.csv", status=2)
    assert s3.cat("cdr/kept/events.csv") == b"mine"
    assert "no file or folder s3://cdr/nothing" in run(workspace, "mobility", "add", "s3://cdr/nothing", status=2)
    refusal = run(workspace, *score, "--out", "a.csv", status=69, AWS_SECRET_ACCESS_KEY="wrong")
    assert "s3://cdr/kept cannot be used" in refusal
    assert "credentials" in refusal


def test_any_scheme_of_fsspec_serves_and_an_unknown_one_is_refused(tmp_path):
    shutil.make_archive(tmp_path / "week", "zip", root_dir=write_day(tmp_path / "export"))
    with local_inputs([f"zip://day=7::file://{tmp_path}/week.zip"]) as [folder]:
        assert (folder.name, (folder / "a.csv").read_text()) == ("day=7", "rows")
    assert not folder.exists()
    with pytest.raises(mc.SettingsError, match="no address that fsspec knows"), local_inputs(["s4://cdr/a.csv"]):
        pass


def write_day(folder):
    (folder / "day=7").mkdir(parents=True)
    (folder / "day=7" / "a.csv").write_text("rows")
    return folder
