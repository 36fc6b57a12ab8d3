"""Real Prefect and MLflow servers. The tests share one `mobility serve`, which the last one kills."""

import html
import re
import shutil
import signal
from urllib.parse import urlsplit

import httpx
import pandas as pd
import psutil
import pytest
from markdown_it import MarkdownIt

from tests.operations.service import HANG, alive, hung_stage, until
from tests.workspaces import MARK, report, run


def test_a_run_with_no_server_keeps_its_history(service):
    first = service.runs("retrain")[0]
    tasks = service.tasks(first)
    assert first["state_type"] == "COMPLETED"
    assert {"snapshots", "validate", "discretize", "link", "train@lstm", "evaluate", "register"} < set(tasks)
    assert {task["state_type"] for task in tasks.values()} == {"COMPLETED"}
    assert tasks["train@lstm"]["state_name"] == "UpToDate"
    needs = {need["id"] for need in tasks["validate"]["task_inputs"]["wait_for"]}
    assert needs == {tasks["code"]["id"], tasks["snapshots"]["id"]}
    assert "Champion: next-location version" in service.first_retrain


def test_with_a_retention_limit_a_run_prunes_first(service):
    prune = service.tasks(service.runs("retrain")[0])["prune"]
    assert "the records before" in service.logs(prune)


def test_a_task_that_fails_once_is_tried_again(service):
    probe = service.tasks(service.runs("retrain")[0])["probe"]
    assert (probe["run_count"], probe["state_type"]) == (2, "COMPLETED")
    assert "Error: the network is down" in service.logs(probe)


def test_training_is_limited_to_one_at_a_time(service):
    tasks = service.tasks(service.runs("retrain")[0])
    tagged = {name for name, task in tasks.items() if task["tags"] == ["gpu"]}
    assert tagged == {name for name in tasks if name.startswith("train")} != set()
    assert service.api.get("/concurrency_limits/tag/gpu").json()["concurrency_limit"] == 1


def test_a_run_ends_with_the_comparison_and_the_decision(service):
    found = service.post("/artifacts/filter", flow_runs={"id": {"any_": [service.runs("retrain")[0]["id"]]}})
    artifacts = {artifact["key"]: artifact["data"] for artifact in found}
    champion = report(service.root, "registry")["next-location"]["champion"]
    assert f"{report(service.root, 'next_location')['lstm']['accuracy']:.3f}" in artifacts["comparison-next-location"]
    assert "hmm" in artifacts["comparison-translation-nl-de"]
    assert f"version {champion['version']}, {champion['model']}" in artifacts["promotion-next-location"]


def test_a_groups_name_stays_text_in_an_artifact(service):
    show = "import sys; from flows.orchestration.retrain import escape_markdown as f; print(f(sys.argv[1]))"
    name, home = "![a](b) <i>*c*</i> | &amp;", str(service.root.parent / "home")
    written = run(service.root, "python", "-c", show, name, PREFECT_HOME=home)
    assert MarkdownIt().renderInline(written.strip()) == html.escape(name)


def test_the_servers_are_on_loopback_and_closed_to_other_sites(service):
    processes = psutil.Process(service.process.pid).children(recursive=True)
    listening = [
        each.laddr
        for process in filter(alive, processes)
        for each in process.net_connections()
        if each.status == "LISTEN"
    ]
    assert {address.ip for address in listening} == {"127.0.0.1"}
    assert {urlsplit(service.prefect).port, urlsplit(service.mlflow).port} <= {address.port for address in listening}
    with httpx.Client(base_url=f"{service.prefect}/api", trust_env=False) as page:
        assert "access-control-allow-origin" not in page.get("/health", headers={"Origin": "http://a.invalid"}).headers
        assert page.get("/health", headers={"Host": "a.invalid"}).status_code == 400
        assert page.post("/flows/", json={"name": "unasked"}).status_code == 403


def test_a_second_serve_and_a_port_in_use_are_refused(service, workspace):
    assert "already running" in run(service.root, "mobility", "serve", status=75)
    port = urlsplit(service.prefect).port
    said = run(workspace, "mobility", "serve", "--prefect-port", port, status=2)
    assert re.search(f"Port {port} .* in use. Choose another with --prefect-port", said)


def test_bad_data_fails_at_once_with_its_message_on_the_teams_server(service, workspace, tmp_path):
    rows = "".join(f"{MARK}{number},soon,45.4,12.3\n" for number in range(50))
    (tmp_path / "bad.csv").write_text(f"user_id,timestamp,lat,lon\n{rows}")
    run(workspace, "mobility", "add", tmp_path / "bad.csv", "--name", "spoilt")
    said = run(workspace, "mobility", "retrain", status=65, PREFECT_API_URL=f"{service.prefect}/api")
    failed = service.runs("retrain")[-1]
    tasks = service.tasks(failed)
    assert (tasks["validate"]["state_type"], tasks["validate"]["run_count"]) == ("FAILED", 1)
    assert "discretize" not in tasks
    assert "spoilt" in failed["state"]["message"]
    assert f"Error: {failed['state']['message']}" in said
    assert MARK not in said


def test_the_registry_works_through_a_teams_server(service, workspace):
    params = workspace / "params.yaml"
    params.write_text(params.read_text().replace('prefix: ""', "prefix: team-").replace("prefix: ''", "prefix: team-"))
    shutil.rmtree(workspace / "mlflow" / "store")
    server = {"MLFLOW_TRACKING_URI": service.mlflow}
    run(workspace, "mobility", "stage", "register", DVC_EXP_NAME="trial", DVC_ROOT=str(workspace), **server)
    assert report(workspace, "registry")["team-next-location"]["champion"] is None
    run(workspace, "mobility", "stage", "register", **server)
    assert "Promoted version" in run(workspace, "mobility", "models", "--history", **server)
    monday = service.inbox / "monday.csv"
    run(workspace, "mobility", "score", monday, "--out", "next.csv", MLFLOW_TRACKING_URI=service.mlflow)
    assert pd.read_csv(workspace / "next.csv")["model"].str.startswith("team-next-location/").all()
    assert not (workspace / "mlflow" / "store" / "mlflow.db").exists()


def test_a_scheduled_run_scores_each_whole_file_once(service):
    first = service.ended(until(lambda: service.runs("score"))[0])
    assert first["auto_scheduled"]
    service.stop_schedule("score")  # its runs would slow the later tests, and one might be starting at the kill
    assert first["state"]["message"].startswith("2 scored, 1 failed, 0 still being written.\nNo predictions.csv")
    scores = service.root / "data" / "scores" / "inbox"
    users = set(pd.read_csv(service.inbox / "monday.csv")["user_id"])
    for name in ("predictions.csv", "translation-DE.csv"):
        assert set(pd.read_csv(scores / "monday.csv" / name)["user_id"]) > users  # with the snapshot's
    assert "devices" in pd.read_csv(scores / "monday.csv" / "forecast.csv")
    of_last_summer = pd.read_csv(scores / "new antenna.csv" / "predictions.csv")
    assert set(zip(of_last_summer["user_id"], of_last_summer["status"], strict=True)) == {("visitor", "ok")}
    assert [path.parent.name.startswith(MARK) for path in scores.glob("*/error.txt")] == [True]
    assert not list(scores.glob("tuesday*"))
    live, of_snapshots = (service.root / "reports" / name / "daily.csv" for name in ("live_statistics", "statistics"))
    assert live.read_text() == of_snapshots.read_text()  # Monday's rows are in the snapshot too, and count once

    written = {path: path.stat().st_mtime_ns for path in scores.rglob("*.*")}
    again = until(lambda: (ended := service.ended(service.trigger("score")))["state_type"] != "CANCELLED" and ended)
    assert again["state"]["message"] == "0 scored, 0 failed, 0 still being written."
    assert written == {path: path.stat().st_mtime_ns for path in scores.rglob("*.*")}


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_in_a_browser_prefect_starts_a_retraining_and_mlflow_compares_the_models(service, tmp_path):
    from playwright.sync_api import sync_playwright

    before, outside = len(service.runs("retrain")), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_viewport_size({"width": 1600, "height": 900})
        page.set_default_timeout(120_000)
        page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda to: (outside.append(to.request.url), to.abort()))

        page.goto(service.links["retrain"])
        page.get_by_role("button", name="Run", exact=True).click()
        page.get_by_role("menuitem", name="Quick run").click()

        for task, figures, models in (
            ("next-location", report(service.root, "next_location"), ("lstm", "gmm")),
            ("translation-NL-DE", report(service.root, "translation")["NL-DE"], ("encdec", "hmm")),
        ):
            page.goto(service.links[task])
            for model in models:
                page.get_by_role("link", name=model, exact=True).first.wait_for()
                page.get_by_role("gridcell", name=str(figures[model]["accuracy"])[:4]).first.wait_for()
            page.screenshot(path=tmp_path / f"{task}.png")

        started = service.ended(until(lambda: service.runs("retrain")[before:])[0])
        assert started["state_type"] == "COMPLETED"
        page.goto(f"{service.prefect}/runs/flow-run/{started['id']}")
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("comparison-next-location").first.wait_for()
        page.screenshot(path=tmp_path / "run.png")
    assert outside == []


def test_cancelling_a_run_ends_its_stage(service):
    service.probe(HANG)
    started, stage = service.trigger("retrain"), hung_stage(service.root)
    service.post(f"/flow_runs/{started['id']}/set_state", state={"type": "CANCELLING"})
    assert service.ended(started)["state_type"] == "CANCELLED"
    until(lambda: not alive(stage), 60)


def test_no_user_id_reaches_prefect_or_a_log(service):
    files = [service.log, *(service.root / ".mobility").rglob("*")]
    held = b"".join(file.read_bytes() for file in files if file.is_file())
    assert b"the network is down" in held  # so the search can see what Prefect has stored
    assert MARK.encode() not in held


def test_a_kill_leaves_no_process_and_the_next_serve_carries_on(service):
    service.probe(HANG)
    killed, _ = service.trigger("retrain"), hung_stage(service.root)
    processes = psutil.Process(service.process.pid).children(recursive=True)
    service.process.kill()
    service.process.wait()
    until(lambda: not any(map(alive, processes)), 60)

    service.start(score_cron="off")
    assert service.ended(killed)["state_type"] == "CRASHED"
    assert service.api.get(f"/deployments/{service.links['score'].rpartition('/')[2]}").json()["schedules"] == []
    service.trigger("retrain")
    hung_stage(service.root)  # the slot and the locks were free

    processes = psutil.Process(service.process.pid).children(recursive=True)
    service.process.send_signal(signal.SIGINT)
    assert service.process.wait(120) == 0
    assert "Traceback" not in service.log.read_text()
    until(lambda: not any(map(alive, processes)), 60)
