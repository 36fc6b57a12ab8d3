"""A fingerprint of the code behind each stage. Stages depend on them, so DVC reruns those whose code has changed."""

import glob
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from flows.workspace.own_models import own_sources
from flows.workspace.params import Params
from flows.workspace.paths import Workspace
from mobility_core.files import write_text
from mobility_core.hashing import digest
from mobility_core.models.catalog import CATALOG
from mobility_core.models.own.source import ClassSource
from mobility_core.source_code import SourceTree

_SOURCE = Path(__file__).parents[2]
_EVERY_STAGE = "flows.workspace.paths.Workspace.find"  # `mobility stage` hands each stage its workspace
_LIBRARY = "mobility_core"  # a user's own model may run any of it
_CATALOG = "mobility_core.models.catalog.CATALOG"
_TRY_OUT = "mobility_core.models.own.trial.try_out"  # asks a user's own model for answers, and no other
# A registered version carries the code that packed it, and the code that answers with it.
_VERSION = (
    "mobility_core.packing.write_bundle",
    "mobility_core.api.load",
    "mobility_core.api.score",
    "mobility_core.api.translate",
    "mobility_core.api.forecast",
)


@dataclass(frozen=True)
class StageCode:
    """Where a stage's code starts. Models are loaded by name, which cannot be followed, so they are listed."""

    functions: Sequence[str]
    models: Collection[str] = ()  # those of the catalog whose code it runs
    own_models: Collection[str] = ()  # the user's own models that it fits. A fitted one brings its code along
    reads_whole_catalog: bool = False  # or else only the entries of `models` count

    @property
    def starting_points(self) -> list[str]:
        classes = [f"{CATALOG[name].module}.{CATALOG[name].class_name}" for name in self.models]
        library = [_LIBRARY] if self.own_models else []
        return [*self.functions, *classes, *library]

    def fingerprint(self, source: SourceTree, own: Mapping[str, ClassSource]) -> str:
        leave_out = [] if self.reads_whole_catalog else [_CATALOG]
        if not self.own_models:
            leave_out.append(_TRY_OUT)
        entries = [repr(CATALOG[name]) for name in self.models]
        own_digests = [own[name].digest for name in self.own_models]
        return digest(source.fingerprint(self.starting_points, leave_out), *entries, *own_digests)


def stage_code(params: Params) -> dict[str, StageCode]:
    """By the name of the fingerprint's file, as `dvc.yaml` has it."""
    own = params.own_model_names
    trained = [name for name in params.model_names if name not in own]
    servable = [name for name, entry in CATALOG.items() if entry.servable]  # a version of any may be in the registry
    models_by_study = {
        "audit": [name for name, entry in CATALOG.items() if entry.per_pair],
        "backtest": ["journey"],
        "withheld_starts": [name for name in trained if CATALOG[name].translates],
    }
    code = {
        "simulate": StageCode(_stage("simulate")),
        "validate": StageCode(_stage("validate")),
        "discretize": StageCode(_stage("discretize")),
        "statistics": StageCode(_stage("statistics")),
        "link": StageCode(_stage("link")),
        "evaluate": StageCode(_stage("evaluate"), models=trained),
        "register": StageCode(_stage("register"), models=servable),
        "score": StageCode(_stage("score"), models=[name for name in servable if CATALOG[name].predicts]),
        "report": StageCode(_stage("report"), reads_whole_catalog=True),  # a model's colour follows from its place
    }
    for study in params.studies:
        own_models = own if study == "withheld_starts" else []
        code[f"study-{study}"] = StageCode(_stage("study", f"run_{study}"), models_by_study[study], own_models)
    for name in params.model_names:
        models, own_models = ([], [name]) if name in own else ([name], [])
        training = _stage(_training_stage(params, name))
        code[training_fingerprint_name(name, params)] = StageCode(training, models, own_models)
        code[version_fingerprint_name(name)] = StageCode(_VERSION, models, own_models)
    return code


def current_fingerprints(params: Params, own: Mapping[str, ClassSource]) -> dict[str, str]:
    source = SourceTree(_SOURCE, ["flows", "mobility_core"])
    return {name: code.fingerprint(source, own) for name, code in stage_code(params).items()}


def write_fingerprints(workspace: Workspace) -> None:
    fingerprints = current_fingerprints(workspace.params, own_sources(workspace))
    fingerprints["statistics"] = digest(fingerprints["statistics"], *_zone_files(workspace))
    for name, fingerprint in fingerprints.items():
        path = workspace.fingerprints / name
        if not path.is_file() or path.read_text() != fingerprint:
            write_text(path, fingerprint)


def _zone_files(workspace: Workspace) -> list[Path]:
    """DVC has no optional dependency, so `statistics.zones` counts as code. A Shapefile is several files."""
    if workspace.params.statistics.zones is None:
        return []
    zones = workspace.root / workspace.params.statistics.zones
    return sorted(zones.parent.glob(f"{glob.escape(zones.stem)}.*"))


def read_fingerprint(workspace: Workspace, name: str) -> str:
    return (workspace.fingerprints / name).read_text()


def read_training_fingerprint(workspace: Workspace, model: str) -> str:
    return read_fingerprint(workspace, training_fingerprint_name(model, workspace.params))


def training_fingerprint_name(model: str, params: Params) -> str:
    return f"{_training_stage(params, model)}-{model}"


def version_fingerprint_name(model: str) -> str:
    return f"version-{model}"


def _training_stage(params: Params, model: str) -> str:
    return "train_pairs" if model in params.pair_models else "train"


def _stage(module: str, function: str = "run") -> list[str]:
    return [f"flows.stages.{module}.{function}", _EVERY_STAGE]
