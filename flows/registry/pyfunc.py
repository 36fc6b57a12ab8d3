"""A bundle as an MLflow model: a pyfunc that carries the library's code, and no pickle."""

import warnings
from importlib import metadata
from pathlib import Path
from typing import Any

import mlflow
from mlflow.types import ParamSchema, ParamSpec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import mobility_core
from flows.workspace.paths import TEMPLATE
from mobility_core.models.catalog import Entry
from mobility_core.models.own.entries import OwnEntry
from mobility_core.scoring.bundle import PATH_IN_MLFLOW_MODEL, Bundle
from mobility_core.scoring.moment import LATEST

ENTRY_POINT = TEMPLATE / "mlflow" / "model.py"

_NOT_FOR_SCORING = {"alembic", "dvc", "great-expectations", "prefect", "typer"}


def log_pyfunc(bundle: Bundle, run_id: str) -> Any:
    """Returns MLflow's `ModelInfo`."""
    with mlflow.start_run(run_id), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*input example")  # an example would be somebody's records
        return mlflow.pyfunc.log_model(
            name=bundle.saved.name,
            python_model=str(ENTRY_POINT),
            artifacts={PATH_IN_MLFLOW_MODEL.name: str(bundle.folder)},
            code_paths=[str(Path(mobility_core.__file__).parent)],
            pip_requirements=pinned_requirements(bundle.saved.entry),
            signature=_signature(bundle),
        )


def _signature(bundle: Bundle) -> Any:
    """Options only: the columns of raw records are the reader's business. See `read_csv` in the entry point."""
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


def pinned_requirements(entry: Entry) -> list[str]:
    """The library's dependencies and those of a user's own model, in the versions that are installed."""
    requirements = [Requirement(line) for line in metadata.requires("mobility-core") or ()]
    names = {each.name for each in requirements if not each.marker or each.marker.evaluate({"extra": ""})}
    names -= _NOT_FOR_SCORING
    if isinstance(entry, OwnEntry):
        distributions = metadata.packages_distributions()
        names |= {name for package in entry.source.needed_packages for name in distributions.get(package, ())}
    return sorted({_pinned(canonicalize_name(name)) for name in names})


def _pinned(name: str) -> str:
    builds = [name, "tensorflow-cpu"] if name == "tensorflow" else [name]
    for build in builds:
        try:
            return f"{build}=={metadata.version(build)}"
        except metadata.PackageNotFoundError:
            continue
    return name
