"""The whole of `dvc repro` on simulated roamers, with the default settings and training budgets."""

import tempfile
from pathlib import Path

from benchmarks.exports import init
from benchmarks.timing import Row, command, row
from flows.workspace.paths import Workspace
from flows.workspace.results import results_text


def _build(folder: Path, users: int) -> tuple[Path, list[Row]]:
    workspace = init(folder, ["--demo"], f"simulate.demo.users={users}")
    cost = command(workspace, "dvc", "repro")
    print(results_text(Workspace(workspace)), end="\n\n")
    stages = [row(f"  {stage}", part) for stage, part in cost.stages.items()]
    return workspace, [row(f"dvc repro, {users:,} users", cost), *stages]


def demo(quick: bool) -> list[Row]:
    """And the commands that should feel instant."""
    with tempfile.TemporaryDirectory() as name:
        workspace, rows = _build(Path(name), 3_000 if quick else 10_000)
        for line in (
            "dvc repro",
            "dvc repro",
            "mobility --help",
            "mobility results",
            "mobility models",
            "mobility simulate few --users 100 --seed 1",
            "mobility score few/events --out next.csv",
            "mobility translate few/events --to KR --out translated.csv",
            "mobility forecast few/events --out crowds.csv",
            "mobility add few/events",
        ):
            rows.append(row(line, command(workspace, *line.split())))
    return rows


def tenfold(quick: bool) -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        return _build(Path(name), 3_000 if quick else 100_000)[1]


def paper_volume(quick: bool) -> list[Row]:
    with tempfile.TemporaryDirectory() as name:
        return _build(Path(name), 3_000 if quick else 1_400_000)[1]
