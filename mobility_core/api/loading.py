"""The models that users hand in: fitted, saved or registered."""

from os import PathLike
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

from mobility_core.api.training import Fitted
from mobility_core.errors import SettingsError
from mobility_core.scoring.bundle import Bundle, bundle_folder

_MLFLOW_SCHEMES = ("models:/", "runs:/")


@runtime_checkable
class Pyfunc(Protocol):
    """What `mlflow.pyfunc.load_model` returns. For one of our models, it wraps an object that has a `bundle`."""

    def unwrap_python_model(self) -> Any: ...


ModelLike: TypeAlias = Fitted | Bundle | Pyfunc | Path | str  # the folder is a bundle's, or an MLflow model's


def load(model: ModelLike) -> Bundle:
    """The bundle in a folder that `Fitted.save` wrote or MLflow downloaded, or in a model that MLflow has loaded."""
    if isinstance(model, Fitted):
        return model.bundle
    bundle = model if isinstance(model, Bundle) else Bundle(_folder_of(model))
    _ = bundle.saved.info  # so that a folder that holds no readable bundle is refused now
    return bundle


def _folder_of(model: Pyfunc | Path | str) -> Path:
    if isinstance(model, str) and model.startswith(_MLFLOW_SCHEMES):
        raise SettingsError(f"Load a registered model with MLflow, and give that: mlflow.pyfunc.load_model({model!r}).")
    if isinstance(model, str | PathLike):
        return bundle_folder(Path(model))
    if isinstance(model, Pyfunc) and hasattr(model.unwrap_python_model(), "bundle"):
        return Path(model.unwrap_python_model().bundle.folder)
    raise SettingsError(
        f"This {type(model).__name__} is not a model of mobility-core. Give a result of `train`, the folder of a saved "
        "model, or a registered one that `mlflow.pyfunc.load_model` has loaded."
    )
