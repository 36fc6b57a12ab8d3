"""Build the archive of a workspace that `test_workspace.py` opens: `python make_workspace.py ARCHIVE.tar.xz`.

Run it once for each release, with that release installed, and never write an archive again. It uses the documented
commands only. MLflow stores absolute paths, so run it in an empty folder whose path may be published, such as the
Docker image's /workspace.
"""

import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

WORKSPACE = Path("visitors")
PLACES = 6
SETTINGS = (
    "window=2",
    "input.timezone=Europe/Rome",
    "privacy.min_count=5",
    "translation={pairs: [[NL, DE]], horizon: 2}",
    "models={gmm: {}, lstm: {units: 8, embedding: 4, layers: 1, max_epochs: 3},"
    " journey: {members: 1, units: 8, hidden: 8, embedding: 4, context: 4, max_epochs: 2}}",
    "pair_models={hmm: {}, encdec: {units: 8, embedding: 4, max_epochs: 3}}",
)
OWN_STAGE = """
  # Our own stage, for the monthly report.
  copy_figures:
    cmd: cp reports/next_location.json figures.json  # the board reads this
    deps: [reports/next_location.json]
    outs:
      - figures.json: {cache: false}

plots:"""
ANSWERS = {
    "champion": "score",
    "gmm": "score --model gmm --horizon 2",
    "lstm": "score --model lstm",
    "journey": "score --model journey --horizon 2",
    "hmm": "translate --to DE --model hmm",
    "encdec": "translate --to DE --model encdec",
    "journey-translation": "translate --to NL --model journey",
    "forecast": "forecast --horizon 2",
    "journey-forecast": "forecast --model journey --by-group",
}
NOT_STORED = ("__pycache__", ".git/hooks", ".dvc/tmp", ".mobility/prefect/ui", ".log")


def write_records(file, users, first_day, seed, days=2, hours=8):
    """Visitors who mostly go round a ring of antennas, the Dutch one way and the Germans the other."""
    random = np.random.default_rng(seed)
    rows = []
    for user in range(users):
        group, direction = (("NL", 1), ("DE", -1))[user % 2]
        place = random.integers(PLACES)
        start = pd.Timestamp(first_day) + pd.Timedelta(days=int(random.integers(days)), hours=9)
        for hour in range(hours):
            moment = start + pd.Timedelta(hours=hour, minutes=int(random.integers(60)))
            rows.append((f"visitor-{seed}-{user}", moment, f"cell-{place}", group))
            place = (place + direction * (random.random() < 0.8)) % PLACES
    pd.DataFrame(rows, columns=["user_id", "timestamp", "cell_id", "nationality"]).to_csv(file, index=False)


def run(*command, folder=WORKSPACE):
    subprocess.run(command, cwd=folder, check=True)


def replace_in(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new, 1))


def train_twice():
    settings = [word for setting in SETTINGS for word in ("--set", setting)]
    run("mobility", "init", WORKSPACE, "--events", "week1.csv", "--cells", "cells.csv", *settings, folder=".")
    replace_in(WORKSPACE / "dvc.yaml", "\nplots:", OWN_STAGE)
    replace_in(WORKSPACE / "params.yaml", "\nprivacy:", "\n# Agreed with our data protection officer.\nprivacy:")
    run("dvc", "repro")
    run("mobility", "add", "../week2.csv", "--name", "week2")
    run("mobility", "retrain")
    run("mobility", "promote", "next-location", "2")
    run("dvc", "repro")
    run("git", "add", "--all")
    run("git", "-c", "user.name=mobility-core", "-c", "user.email=", "commit", "--message", "Add week 2")


def fill_inbox():
    """One delivery is scored, and one waits."""
    inbox = WORKSPACE / "data" / "inbox"
    inbox.mkdir(exist_ok=True)
    shutil.copy("today.csv", inbox / "scored.csv")
    options = ["--prefect-port=0", "--mlflow-port=0", "--settle-seconds=0", "--forecast", "--score-cron=* * * * *"]
    receipt = WORKSPACE / "data/scores/inbox/scored.csv/receipt.json"
    with subprocess.Popen(["mobility", "serve", *options], cwd=WORKSPACE) as service:
        while not (receipt.exists() and "stamp" in receipt.read_text()):
            assert service.poll() is None
            time.sleep(1)
        time.sleep(10)  # for the run to end
        service.terminate()
    write_records(inbox / "waiting.csv", 40, "2024-05-22", seed=4)


def write_answers():
    for name, command in ANSWERS.items():
        run("mobility", *command.split(), "../today.csv", "--out", f"../answers/{name}.csv")
    models = subprocess.run(["mobility", "models"], cwd=WORKSPACE, check=True, capture_output=True).stdout
    Path("answers/models.txt").write_bytes(models)


def stored(member):
    if member.name.endswith(NOT_STORED):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main(archive):
    cells = {"cell_id": [f"cell-{place}" for place in range(PLACES)], "lat": 45 + np.arange(PLACES) / 10, "lon": 10.0}
    pd.DataFrame(cells).to_csv("cells.csv", index=False)
    write_records("week1.csv", 400, "2024-05-06", seed=1)
    write_records("week2.csv", 400, "2024-05-13", seed=2)
    write_records("today.csv", 200, "2024-05-20", seed=3, days=1, hours=4)
    train_twice()
    fill_inbox()
    write_answers()
    with tarfile.open(archive, "w:xz", preset=9) as tar:
        for name in (WORKSPACE, "today.csv", "answers"):
            tar.add(name, filter=stored)


if __name__ == "__main__":
    main(sys.argv[1])
