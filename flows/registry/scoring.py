"""Raw records scored with the registry's models, for the commands, the inbox and the `score` stage alike."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from flows.registry.versions import CHAMPION, Registry, open_registry
from flows.workspace.params import Params, read_changed
from flows.workspace.paths import Workspace
from flows.workspace.tasks import Task
from mobility_core.errors import SettingsError
from mobility_core.scoring import predictions, translations
from mobility_core.scoring.answers import Outcome
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.output import check_target
from mobility_core.scoring.recent import Records

log = logging.getLogger(__name__)

_GENERAL_TRANSLATOR = "journey"  # an alias of the next-location model, which serves the pairs that have no model


@dataclass(frozen=True)
class Request:
    """What every kind of scoring is told."""

    workspace: Workspace
    events: Sequence[Path]
    out: Path
    model: str = CHAMPION  # an alias, a version number, an MLflow URI or a bundle's folder
    cells: Sequence[Path] = ()  # tables of antennas newer than the model
    input_changes: Sequence[str] = ()  # `input.KEY=YAML`


def score(request: Request, top: int = 3, horizon: int = 1) -> Outcome:
    records = _records(request)
    with open_registry(request.workspace, read_only=True) as registry:
        bundle = _fetch(registry, Task(request.workspace), request.model)
        outcome = predictions.score(bundle, records, request.out, top, horizon)
        _log_outcome(outcome, [bundle], request.out)
    return outcome


def forecast(
    request: Request, horizon: int = 1, by_group: bool = False, zones: Path | None = None, flows: Path | None = None
) -> Outcome:
    from mobility_core.forecast import crowds

    records = _records(request, other_output=flows)
    min_count = request.workspace.params.privacy.min_count
    with open_registry(request.workspace, read_only=True) as registry:
        bundle = _fetch(registry, Task(request.workspace), request.model)
        outcome = crowds.forecast(bundle, records, request.out, horizon, by_group, zones, flows, min_count=min_count)
        _log_outcome(outcome, [bundle], request.out)
    return outcome


def translate(request: Request, to_group: str, from_group: str | None = None) -> Outcome:
    records = _records(request)
    horizon = request.workspace.params.translation.horizon
    with open_registry(request.workspace, read_only=True) as registry:
        bundles = _translators(registry, request.model, from_group, to_group)
        outcome = translations.translate(bundles, records, request.out, to_group, from_group, horizon)
        _log_outcome(outcome, bundles.values(), request.out)
    return outcome


def describe_users(outcome: Outcome) -> str:
    """Such as `9,712 ok, 31 unknown_cell`."""
    return ", ".join(f"{users:,} {status}" for status, users in outcome.users.items()) or "none"


def _records(request: Request, other_output: Path | None = None) -> Records:
    """The records to score. What is wrong with a request is refused here, before any model is fetched."""
    outputs = [request.out, other_output] if other_output else [request.out]
    for out in outputs:
        _check_output(out, inputs=[*request.events, *request.cells])
    for change in request.input_changes:
        if not change.startswith(("input.", "input=")):
            raise SettingsError(
                f"Only input settings can differ from the model's, so --set {change} has no place here."
            )
    params = Params.parse(read_changed(request.workspace.params_file, request.input_changes))
    return Records(request.events, request.cells, params.input, request.workspace.work)


def _check_output(out: Path, inputs: Iterable[Path]) -> None:
    check_target(out)
    for path in inputs:
        if not path.exists():
            raise SettingsError(f"There is no file or folder {path}.")
        if out.resolve().is_relative_to(path.resolve()):
            raise SettingsError(f"The output {out} would overwrite the input {path}, or join it. Choose another file.")


def _is_uri(model: str) -> bool:
    return ":" in model or "/" in model


def _fetch(registry: Registry, task: Task, model: str) -> Bundle:
    if _is_uri(model):
        return registry.fetch_uri(model, label=model)
    return registry.fetch(registry.require(task.name, model))


def _translators(registry: Registry, model: str, from_group: str | None, to_group: str) -> dict[str | None, Bundle]:
    """The model of each source group that has a pair into `to_group`, and under None the one for all other groups."""
    if _is_uri(model):
        return {None: registry.fetch_uri(model, label=model)}
    workspace = registry.workspace
    pairs = workspace.params.translation.pairs
    sources = [source for source, target in pairs if target == to_group and from_group in (None, source)]
    if len(sources) > 1 and model.isdecimal():
        raise SettingsError(f"Several pairs end in {to_group}, each with versions of its own. Choose one with --from.")

    bundles: dict[str | None, Bundle] = {}
    for source in sources:
        bundles[source] = _fetch(registry, Task(workspace, (source, to_group)), model)
    everybody_is_served = from_group in sources
    if model in (CHAMPION, _GENERAL_TRANSLATOR) and not everybody_is_served:
        general = registry.find(Task(workspace).name, _GENERAL_TRANSLATOR)
        if general:
            bundles[None] = registry.fetch(general)
    if not bundles:
        listed = ", ".join(f"{source} to {target}" for source, target in pairs) or "none"
        raise SettingsError(
            f"No {model} model translates {from_group or 'any group'} into {to_group}. The pairs are: {listed}. "
            f"Add yours to translation.pairs and run `dvc repro`, or use --model {_GENERAL_TRANSLATOR}."
        )
    return bundles


def _log_outcome(outcome: Outcome, bundles: Iterable[Bundle], out: Path) -> None:
    models = " and ".join(bundle.title for bundle in bundles)
    log.info(f"Wrote {out} with {models}. Users: {describe_users(outcome)}.")
    for note in outcome.drift:
        log.warning(f"Drift: {note}")
