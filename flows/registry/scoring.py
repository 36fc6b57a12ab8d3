"""Raw records scored with the registry's models, for the commands, the inbox and the `score` stage alike."""

import logging
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple, TypeAlias

from flows.registry.rollback import GENERAL_TRANSLATOR, general_translator, pair_champion
from flows.registry.versions import CHAMPION, Registry, open_registry
from flows.workspace.forgotten import read_forgotten
from flows.workspace.leftovers import remove_leftovers
from flows.workspace.paths import Workspace
from flows.workspace.requests import check_output, requested_input
from flows.workspace.tasks import Task, translation_pairs
from mobility_core.errors import SettingsError
from mobility_core.privacy import count_in_words
from mobility_core.records.countries import match_group
from mobility_core.records.deliveries import Deliveries
from mobility_core.records.store import EventStore
from mobility_core.remote import local_input, local_inputs, local_output, without_password
from mobility_core.scoring import predictions, translations
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.moment import LATEST, AsOf, time_in_words
from mobility_core.scoring.outcome import Outcome
from mobility_core.scoring.reading import CleanRecords, Records
from mobility_core.units import HOURS_PER_DAY

log = logging.getLogger(__name__)

_OLD_AFTER_HOURS = 2  # the age of an older moment is printed


@dataclass(frozen=True)
class Request:
    """What every kind of scoring is told."""

    workspace: Workspace
    events: Sequence[str | Path]  # none: the workspace's own. These and the other files may be addresses
    out: str | Path
    model: str = CHAMPION  # an alias, a version number, an MLflow URI or a bundle's folder
    cells: Sequence[str | Path] = ()  # tables of antennas newer than the model
    input_changes: Sequence[str] = ()  # `input.KEY=YAML`
    as_of: str = LATEST
    counts_exactly: bool = False  # the users in the summary: for someone who gets a row for each of them anyway


@dataclass(frozen=True)
class Job:
    """A request whose files are all local, with the registry open."""

    registry: Registry
    records: Records | CleanRecords
    out: Path
    model: str = CHAMPION


class Answered(NamedTuple):
    outcome: Outcome
    bundles: list[Bundle]  # that gave the answers


Answer: TypeAlias = Callable[[Job], Answered]  # `score`, `translate` or `forecast`, with its options


def run(request: Request, answer: Answer) -> None:
    """What is wrong with a request is refused before any model is fetched."""
    workspace = request.workspace
    check_output(request.out, others=[*request.events, *request.cells])
    input = requested_input(workspace, request.input_changes)
    remove_leftovers(workspace)
    scratch = workspace.scratch
    with (
        local_output(request.out, scratch) as out,
        local_inputs(request.events, scratch) as events,
        local_inputs(request.cells, scratch) as cells,
        open_registry(workspace, read_only=True) as registry,
    ):
        records = replace(workspace_records(workspace, events, cells, request.as_of), input=input)
        outcome, bundles = answer(Job(registry, records, out, request.model))
    models = " and ".join(bundle.title for bundle in bundles)
    min_count = 0 if request.counts_exactly else workspace.params.privacy.min_count
    log.info(f"Wrote {without_password(request.out)} with {models}.\n{describe_outcome(outcome, min_count)}")
    for warning in warnings_of(outcome):
        log.warning(warning)


def workspace_records(
    workspace: Workspace, events: Sequence[Path] = (), cells: Sequence[Path] = (), as_of: AsOf = LATEST
) -> Records:
    """These events, or with none the workspace's own, under its present cell table and exclusions."""
    return Records(
        events=events,
        cells=cells,
        input=workspace.params.input,
        scratch=workspace.scratch,
        as_of=as_of,
        store=EventStore(workspace.records),
        deliveries=() if events else Deliveries(workspace.deliveries).files(),
        exclude_groups=workspace.params.visitors.exclude_groups,
        forgotten=read_forgotten(workspace),
    )


def score(job: Job, top: int = 3, horizon: int = 1, next_place: bool = False) -> Answered:
    bundle = fetch(job.registry, Task(job.registry.workspace), job.model)
    return Answered(predictions.score(bundle, job.records, job.out, top, horizon, next_place), [bundle])


def forecast(
    job: Job,
    horizon: int = 1,
    by_group: bool = False,
    zones: str | None = None,
    zone_name: str | None = None,
    flows: str | None = None,
) -> Answered:
    from mobility_core.forecast import crowds

    workspace = job.registry.workspace
    with (
        local_input(zones, workspace.scratch) as zone_file,
        local_output(flows, workspace.scratch) if flows else nullcontext() as flows_file,
    ):
        bundle = fetch(job.registry, Task(workspace), job.model)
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
    return Answered(outcome, [bundle])


def translate(job: Job, to_group: str, from_group: str | None = None, with_source: bool = False) -> Answered:
    horizon = job.registry.workspace.params.translation.horizon
    bundles = _translators(job.registry, job.model, from_group, to_group)
    outcome = translations.translate(bundles, job.records, job.out, to_group, from_group, horizon, with_source)
    return Answered(outcome, list(bundles.values()))


def describe_outcome(outcome: Outcome, min_count: int) -> str:
    """Such as `As of 2024-04-18 23:59:58 CEST. Users: 9,710 ok, <16 unknown_cell.`"""
    moment = time_in_words(outcome.as_of) if outcome.as_of else "each user's last step"
    by_status = [f"{count_in_words(users, min_count)} {status}" for status, users in outcome.users.items()]
    users = ", ".join(by_status) or "none"
    return f"As of {moment}{_age(outcome.as_of)}. Users: {users}."


def warnings_of(outcome: Outcome) -> list[str]:
    return [*outcome.feed, *(f"Drift: {note}" for note in outcome.drift)]


def _age(moment: datetime | None) -> str:
    """So that records which stopped coming are not taken for the present."""
    hours = (datetime.now(UTC) - moment) // timedelta(hours=1) if moment else 0
    if hours < _OLD_AFTER_HOURS:
        return ""
    return f", {hours} hours ago" if hours < 2 * HOURS_PER_DAY else f", {hours // HOURS_PER_DAY:,} days ago"


def _is_uri(model: str) -> bool:
    return ":" in model or "/" in model


def fetch(registry: Registry, task: Task, model: str) -> Bundle:
    if _is_uri(model):
        return registry.fetch_uri(model, label=model)
    if task.pair and model == CHAMPION:
        return registry.fetch_usable(pair_champion(registry, task.name))
    return registry.fetch_usable(registry.require(task.name, model))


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
        bundles[source] = fetch(registry, Task(workspace, (source, to_group)), model)
    everybody_is_served = from_group in sources
    if model in (CHAMPION, GENERAL_TRANSLATOR) and not everybody_is_served:
        general = general_translator(registry) if model == CHAMPION else registry.find(Task(workspace).name, model)
        if general:
            bundles[None] = registry.fetch_usable(general)
    if not bundles:
        listed = ", ".join(f"{source} to {target}" for source, target in pairs) or "none"
        has_general = registry.find(Task(workspace).name, GENERAL_TRANSLATOR)
        otherwise = "use --model" if has_general else "add this to `models`, as it translates between any groups:"
        raise SettingsError(
            f"No {model} model translates {from_group or 'any group'} into {to_group}. The pairs are: {listed}. "
            f"Add yours to translation.pairs and run `dvc repro`, or {otherwise} {GENERAL_TRANSLATOR}."
        )
    return bundles
