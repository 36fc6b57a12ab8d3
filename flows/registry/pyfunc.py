"""A bundle as an MLflow model: a pyfunc that carries the library's code, and no pickle."""

import warnings
from importlib import metadata
from pathlib import Path
from typing import Any

import mlflow
from mlflow.types import ParamSchema, ParamSpec
from packaging.requirements import Requirement

import mobility_core
from flows.workspace.paths import TEMPLATE
from mobility_core.scoring.bundle import PATH_IN_MLFLOW_MODEL, Bundle
from mobility_core.scoring.moment import LATEST

ENTRY_POINT = TEMPLATE / "mlflow" / "model.py"
BUNDLE_PATH = PATH_IN_MLFLOW_MODEL

_NOT_FOR_SCORING = {"alembic", "dvc", "great-expectations", "prefect", "typer"}


def log_pyfunc(bundle: Bundle, run_id: str) -> Any:
    """Returns MLflow's `ModelInfo`."""
    with mlflow.start_run(run_id), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*input example")  # an example would be somebody's records
        return mlflow.pyfunc.log_model(
            name=bundle.saved.name,
            python_model=str(ENTRY_POINT),
            artifacts={BUNDLE_PATH.name: str(bundle.folder)},
            code_paths=[str(Path(mobility_core.__file__).parent)],
            pip_requirements=_pinned_requirements(),
            signature=_signature(bundle),
        )


def _signature(bundle: Bundle) -> Any:
    """Options only: the columns of raw records are the reader's business."""
    options = [ParamSpec("as_of", "string", default=LATEST)]
    if bundle.info["pair"]:
        options.append(ParamSpec("with_source", "boolean", default=False))
    else:
        options += [
            ParamSpec("top", "long", default=3),
            ParamSpec("horizon", "long", default=1),
            ParamSpec("next_place", "boolean", default=False),
        ]
    return mlflow.models.ModelSignature(params=ParamSchema(options))


def _pinned_requirements() -> list[str]:
    """The library's dependencies, in the versions that are installed."""
    requirements = [Requirement(line) for line in metadata.requires("mobility-core") or ()]
    names = {each.name for each in requirements if not each.marker or each.marker.evaluate({"extra": ""})}
    return [_pinned(name) for name in sorted(names - _NOT_FOR_SCORING)]


def _pinned(name: str) -> str:
    builds = [name, "tensorflow-cpu"] if name == "tensorflow" else [name]
    for build in builds:
        try:
            return f"{build}=={metadata.version(build)}"
        except metadata.PackageNotFoundError:
            continue
    return name
