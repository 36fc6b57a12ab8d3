"""A registered model, through MLflow's own commands and in the library's functions."""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from importlib import metadata

import pandas as pd
import pytest

from flows.registry.pyfunc import pinned_requirements
from mobility_core.models.catalog import CATALOG
from mobility_core.models.own.entries import entry_of
from tests.ports import free_ports
from tests.workspaces import environment, run

STORE = {"MLFLOW_TRACKING_URI": "sqlite:///mlflow/store/mlflow.db", "MLFLOW_DISABLE_TELEMETRY": "true"}
MODEL = ["--model-uri", "models:/next-location@gmm", "--env-manager", "local"]
IN_PYTHON = """
import sys
import mobility_core as mc
import mlflow, pandas as pd, pyarrow as pa

uri = "models:/next-location@gmm"
model, events = mlflow.pyfunc.load_model(uri), pd.read_parquet(sys.argv[1])
answers = model.predict(events)
assert answers["user_id"].dtype == "int64" and answers["location"].dtype == "Int64"
assert len(events.merge(answers, on="user_id")) == 3 + 3 + 1
assert model.predict(pa.Table.from_pandas(events))["location"].equals(answers["location"])

downloaded = mlflow.artifacts.download_artifacts(uri, dst_path=sys.argv[2])
for given in (model, downloaded, mc.load(model)):
    assert mc.score(given, events).equals(answers)
figures = mc.evaluate([model, downloaded], "../export/events.csv")
assert figures["accuracy"].nunique() == 1 and "overlap" in figures.attrs["notes"][-1]

translator = mlflow.pyfunc.load_model("models:/translation-NL-DE@hmm")
assert "source_location" in translator.predict(events, params={"with_source": True})
"""


@pytest.fixture(scope="module")
def events(built):
    """`007` and `7` at the busiest cell, and `8` at an unknown one."""
    busiest = pd.read_csv(built / "export" / "events.csv", dtype=str)["cell_id"].mode()[0]
    cells = [busiest, busiest, "unheard of"]
    return pd.DataFrame({"user_id": ["007", "7", "8"], "timestamp": "2024-04-18T12:30:00Z", "cell_id": cells})


def as_json(events, **params):
    return json.dumps({"dataframe_split": events.to_dict("split"), "params": params})


def statuses(reply):
    """By user. The reply must be JSON that any parser takes, with null for what is missing."""
    rows = json.loads(reply, parse_constant=pytest.fail)["predictions"]
    assert {rows[-1][name] for name in ("time", "rank", "location", "lat", "name")} == {None}
    assert isinstance(rows[0]["location"], int)
    return {row["user_id"]: row["status"] for row in rows}


def test_mlflow_models_predict_keeps_007_apart_from_7(built, events, tmp_path):
    events.to_csv(tmp_path / "events.csv", index=False)
    files = ["--input-path", tmp_path / "events.csv", "--output-path", tmp_path / "reply.json"]
    run(built / "work space", "mlflow", "models", "predict", *MODEL, "--content-type", "csv", *files, **STORE)
    assert statuses((tmp_path / "reply.json").read_text()) == {"007": "ok", "7": "ok", "8": "unknown_cell"}


@pytest.fixture
def post(built, tmp_path):
    """Sends a request to `mlflow models serve`."""
    [port] = free_ports(1)
    command = ["mlflow", "models", "serve", *MODEL, "--host", "127.0.0.1", "--port", str(port)]
    log = tmp_path / "server.log"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def send(body, content_type):
        url = f"http://127.0.0.1:{port}/invocations"
        with direct.open(urllib.request.Request(url, body.encode(), {"Content-Type": content_type})) as reply:
            return reply.read()

    with log.open("w") as sink:
        server = subprocess.Popen(
            command, cwd=built / "work space", env=environment(**STORE), stderr=sink, start_new_session=True
        )
    try:
        deadline = time.monotonic() + 300
        while "Uvicorn running" not in log.read_text():
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield send
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def test_mlflow_models_serve_takes_csv_and_json_with_ids_of_text_or_integers(post, events):
    expected = {"007": "ok", "7": "ok", "8": "unknown_cell"}
    assert statuses(post(events.to_csv(index=False), "text/csv")) == expected
    assert statuses(post(as_json(events, top=1), "application/json")) == expected
    assert statuses(post(json.dumps({"inputs": events.to_dict("list")}), "application/json")) == expected
    numbered = as_json(events.assign(user_id=[1, 2, 3]))
    assert statuses(post(numbered, "application/json")) == {1: "ok", 2: "ok", 3: "unknown_cell"}


def test_a_registered_model_takes_integer_ids_and_serves_the_librarys_functions(built, events, tmp_path):
    events.assign(user_id=[1, 2, 3]).to_parquet(tmp_path / "events.parquet")
    run(built / "work space", sys.executable, "-c", IN_PYTHON, tmp_path / "events.parquet", tmp_path / "model", **STORE)


def test_a_users_own_model_brings_the_packages_that_it_imports(tmp_path, monkeypatch):
    source = "import numpy, yaml\nfrom mobility_core.models.baselines.stay import Stay\nclass Mine(Stay): pass"
    (tmp_path / "pinning.py").write_text(source)
    monkeypatch.chdir(tmp_path)
    own = pinned_requirements(entry_of("mine", {"class": "pinning:Mine"}))
    assert set(own) - set(pinned_requirements(CATALOG["stay"])) == {f"pyyaml=={metadata.version('pyyaml')}"}
