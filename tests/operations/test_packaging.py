import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.workspaces import environment, report, run, sets

CHECKOUT = Path(__file__).parents[2]


@pytest.mark.skipif(not shutil.which("uv", path=environment()["PATH"]), reason="needs uv")
def test_a_wheel_built_from_the_sdist_works_outside_the_checkout_with_no_git_user(tmp_path):
    run(CHECKOUT, "uv", "build", "--quiet", "--out-dir", tmp_path)  # the sdist, and from that the wheel
    (wheel,) = tmp_path.glob("*.whl")
    sources = {
        path.relative_to(CHECKOUT).as_posix()
        for package in ("flows", "mobility_core")
        for path in (CHECKOUT / package).rglob("*.*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        assert sources <= set(archive.namelist())
    site = tmp_path / "site"
    run(tmp_path, "uv", "pip", "install", "--python", sys.executable, "--no-deps", "--target", site, wheel)

    (tmp_path / "gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    installed = {
        "PYTHONPATH": str(site),
        "PATH": f"{site / 'bin'}{os.pathsep}{environment()['PATH']}",
        "GIT_CONFIG_GLOBAL": str(tmp_path / "gitconfig"),
        "GIT_CONFIG_NOSYSTEM": "1",
    }
    where = run(
        tmp_path, sys.executable, "-c", "from flows.workspace.paths import TEMPLATE; print(TEMPLATE)", **installed
    )
    assert Path(where.strip()) == site / "flows" / "template"
    small = sets("simulate.demo.users=300", "models={gmm: {}}", "pair_models={}", "translation.pairs=[]", "window=3")
    run(tmp_path, "mobility", "init", "demo", "--demo", *small, *sets("discretize.resolution_km=10"), **installed)
    run(tmp_path / "demo", "dvc", "repro", **installed)
    assert (tmp_path / "demo" / "dvc.yaml").read_bytes() == (CHECKOUT / "dvc.yaml").read_bytes()
    assert report(tmp_path / "demo", "registry")["next-location"]["champion"]["model"] == "gmm"
    assert (tmp_path / "demo" / "data" / "scores" / "demo.csv").is_file()


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "flows", "serve", "--help"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr.split()
    assert "typer" in imported
    assert not {"prefect", "mlflow", "dvc", "keras", "pandas", "duckdb"} & set(imported)
