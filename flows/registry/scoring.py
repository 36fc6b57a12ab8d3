"""Raw records scored with the registry's models, for the commands, the inbox and the `score` stage alike."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from flows.registry.versions import CHAMPION, Registry, open_registry
from flows.workspace.params import Params, read_changed
from flows.workspace.paths import Workspace
from flows.workspace.tasks import Task, translation_pairs
from mobility_core.errors import SettingsError
from mobility_core.records.countries import match_group
from mobility_core.records.settings import Input
from mobility_core.remote import is_address, local_input, local_inputs, local_output, without_password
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
    events: Sequence[str | Path]  # these and the other files may be addresses
    out: str | Path
    model: str = CHAMPION  # an alias, a version number, an MLflow URI or a bundle's folder
    cells: Sequence[str | Path] = ()  # tables of antennas newer than the model
    input_changes: Sequence[str] = ()  # `input.KEY=YAML`


class _Job(NamedTuple):
    """A request whose files are all local, with the registry open."""

    registry: Registry
    records: Records
    out: Path


def score(request: Request, top: int = 3, horizon: int = 1) -> Outcome:
    with _start(request) as job:
        bundle = _fetch(job.registry, Task(request.workspace), request.model)
        outcome = predictions.score(bundle, job.records, job.out, top, horizon)
    _log_outcome(outcome, [bundle], request.out)
    return outcome


def forecast(
    request: Request,
    horizon: int = 1,
    by_group: bool = False,
    zones: str | None = None,
    zone_name: str | None = None,
    flows: str | None = None,
) -> Outcome:
    from mobility_core.forecast import crowds

    workspace = request.workspace
    if flows:
        _check_output(flows, others=[*request.events, *request.cells, request.out])
    with (
        local_input(zones, workspace.work) as zone_file,
        local_output(flows, workspace.work) if flows else nullcontext() as flows_file,
        _start(request) as job,
    ):
        bundle = _fetch(job.registry, Task(workspace), request.model)
        outcome = crowds.forecast(
            bundle,
            job.records,
            job.out,
            horizon=horizon,
            by_group=by_group,
            zones=zone_file,
            zone_name=zone_name,
            flows=flows_file,
            min_count=workspace.params.privacy.min_count,
        )
    _log_outcome(outcome, [bundle], request.out)
    return outcome


def translate(request: Request, to_group: str, from_group: str | None = None) -> Outcome:
    horizon = request.workspace.params.translation.horizon
    with _start(request) as job:
        bundles = _translators(job.registry, request.model, from_group, to_group)
        outcome = translations.translate(bundles, job.records, job.out, to_group, from_group, horizon)
    _log_outcome(outcome, bundles.values(), request.out)
    return outcome


def describe_users(outcome: Outcome) -> str:
    """Such as `9,712 ok, 31 unknown_cell`."""
    return ", ".join(f"{users:,} {status}" for status, users in outcome.users.items()) or "none"


@contextmanager
def _start(request: Request) -> Iterator[_Job]:
    """What is wrong with a request is refused here, before any model is fetched."""
    _check_output(request.out, others=[*request.events, *request.cells])
    input = _input_settings(request)
    work = request.workspace.work
    with (
        local_output(request.out, work) as out,
        local_inputs(request.events, work) as events,
        local_inputs(request.cells, work) as cells,
        open_registry(request.workspace, read_only=True) as registry,
    ):
        yield _Job(registry, Records(events, cells, input, work), out)


def _input_settings(request: Request) -> Input:
    for change in request.input_changes:
        if not change.startswith(("input.", "input=")):
            raise SettingsError(
                f"Only input settings can differ from the model's, so --set {change} has no place here."
            )
    return Params.parse(read_changed(request.workspace.params_file, request.input_changes)).input


def _check_output(out: str | Path, others: Iterable[str | Path]) -> None:
    """`others` are the request's other files and folders."""
    check_target(Path(without_password(out)))
    for other in others:
        if _absolute(out).is_relative_to(_absolute(other)):
            raise SettingsError(
                f"The output {without_password(out)} would overwrite {without_password(other)}, or join it. "
                "Choose another file."
            )


def _absolute(name: str | Path) -> Path:
    """An address is compared as a path too, with its scheme as the first folder."""
    return Path(name) if is_address(name) else Path(name).resolve()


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
    pairs = translation_pairs(workspace)
    paired_groups = {group for pair in pairs for group in pair}
    to_group = match_group(to_group, paired_groups, workspace.params.input.group_codes)
    from_group = from_group and match_group(from_group, paired_groups, workspace.params.input.group_codes)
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


def _log_outcome(outcome: Outcome, bundles: Iterable[Bundle], out: str | Path) -> None:
    models = " and ".join(bundle.title for bundle in bundles)
    log.info(f"Wrote {without_password(out)} with {models}. Users: {describe_users(outcome)}.")
    for note in outcome.drift:
        log.warning(f"Drift: {note}")
