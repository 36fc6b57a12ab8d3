"""Driving the product as a user does: by its commands, in real workspaces."""

import json
import os
import subprocess
import sys
from pathlib import Path

import mobility_core

MARK = "MARKEDUSER"  # begins every user id, so that a leak can be searched for
LONE_LABEL = "TV"  # the nationality of one user, for the same purpose
OURS = ("MLFLOW_TRACKING_URI", "PREFECT_API_URL", "DASK_SCHEDULER_ADDRESS", "MOBILITY_SHARDS")


def environment(**extra):
    """This Python's commands first on the path, and none of the developer's servers."""
    kept = {name: value for name, value in os.environ.items() if name not in OURS}
    return kept | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", **extra}


def run(folder, *command, status=0, **variables):
    """All that a command printed. It must end with `status`."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env=environment(**variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=600,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def sets(*changes):
    return [word for change in changes for word in ("--set", change)]


def report(folder, name):
    return json.loads((folder / "reports" / f"{name}.json").read_text())


def write_export(folder, users, seed=0):
    """Simulated `events.csv` and `cells.csv`, with marked user ids and one user of `LONE_LABEL`."""
    events, cells = mobility_core.simulate(users, seed)
    folder.mkdir(parents=True)
    lone_user = events["user_id"].value_counts().index[users // 4]  # one who is active enough to reach the models
    events["nationality"] = events["nationality"].astype(str).mask(events["user_id"] == lone_user, LONE_LABEL)
    events.assign(user_id=MARK + events["user_id"]).to_csv(folder / "events.csv", index=False)
    cells.to_csv(folder / "cells.csv", index=False)
    return folder


def downgrade_store(database):
    """Give an MLflow database the schema from before MLflow's latest migration."""
    from alembic import command
    from mlflow.store.db.utils import _get_alembic_config
    from sqlalchemy import URL

    command.downgrade(_get_alembic_config(URL.create("sqlite", database=str(database)).render_as_string()), "-1")
