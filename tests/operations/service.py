"""A running `mobility serve`, seen as an operator sees it: its links, and Prefect's API."""

import re
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

from tests.workspaces import environment

PROBE = "stages:\n  probe:\n    cmd: sh probe.sh\n    always_changed: true\n"
HANG = "echo $$ > hung.tmp; mv hung.tmp hung; exec sleep 600"
OPTIONS = ["--forecast", "--statistics"]
OPTIONS += ["--prefect-port=0", "--mlflow-port=0", "--settle-seconds=0.5", "--retrain-cron=0 3 29 2 *"]
FINAL = ("COMPLETED", "FAILED", "CANCELLED", "CRASHED")


def until(condition, seconds=400):
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.3)
    return value


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def hung_stage(root):
    """The process of the stage that runs HANG, once it has started."""
    until((root / "hung").exists)
    stage = psutil.Process(int((root / "hung").read_text()))
    (root / "hung").unlink()
    return stage


class PatientTransport(httpx.HTTPTransport):
    """Prefect answers 503 while its SQLite database is busy, and expects clients to ask again, as its own do."""

    def handle_request(self, request):
        def answer():
            response = super(PatientTransport, self).handle_request(request)
            response.read()
            return None if response.status_code == httpx.codes.SERVICE_UNAVAILABLE else response

        return until(answer, 120)


@dataclass
class Service:
    root: Path
    first_retrain: str

    @property
    def inbox(self):
        return self.root / "data" / "inbox"

    @property
    def log(self):
        return self.root.parent / "serve.log"

    def probe(self, script):
        (self.root / "probe.sh").write_text(script)

    def start(self, score_cron="* * * * *"):
        with self.log.open("w") as log:
            command = ["mobility", "serve", *OPTIONS, "--score-cron", score_cron]
            self.process = subprocess.Popen(command, cwd=self.root, env=environment(), stdout=log, stderr=log)
        until(lambda: "Serving." in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        self.links = dict(re.findall(r"^\w+, ([\w -]+?)(?: \(.*\))? +(http\S+)$", self.log.read_text(), re.MULTILINE))
        self.prefect = self.links["all runs"].removesuffix("/runs")
        self.mlflow = self.links["registry"].partition("/#")[0]
        self.api = httpx.Client(base_url=f"{self.prefect}/api", timeout=120, transport=PatientTransport())
        token = self.api.get("/csrf-token", params={"client": "tests"}).json()["token"]
        self.api.headers.update({"Prefect-Csrf-Client": "tests", "Prefect-Csrf-Token": token})

    def stop(self):
        self.process.terminate()
        return self.process.wait(120)

    def post(self, path, **body):
        return self.api.post(path, json=body).raise_for_status().json()

    def runs(self, flow):
        """Those that have started, the oldest first."""
        found = self.post("/flow_runs/filter", flows={"name": {"any_": [flow]}}, sort="START_TIME_ASC")
        return [run for run in found if run["start_time"]]

    def trigger(self, flow):
        return self.post(f"/deployments/{self.links[flow].rpartition('/')[2]}/create_flow_run")

    def stop_schedule(self, flow):
        schedules = f"/deployments/{self.links[flow].rpartition('/')[2]}/schedules"
        for schedule in self.api.get(schedules).json():
            self.api.patch(f"{schedules}/{schedule['id']}", json={"active": False}).raise_for_status()

    def ended(self, run):
        def final():
            now = self.api.get(f"/flow_runs/{run['id']}").json()
            return now if now["state_type"] in FINAL else None

        return until(final)

    def tasks(self, run):
        return {task["name"]: task for task in self.post("/task_runs/filter", flow_runs={"id": {"any_": [run["id"]]}})}

    def logs(self, task):
        return "\n".join(
            log["message"] for log in self.post("/logs/filter", logs={"task_run_id": {"any_": [task["id"]]}})
        )
