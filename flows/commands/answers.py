"""Raw records scored with the registry's models."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from flows.registry.versions import CHAMPION, Registry, open_registry
from flows.workspace.params import Params
from flows.workspace.paths import Workspace
from flows.workspace.tasks import Task
from mobility_core.errors import SettingsError
from mobility_core.scoring.answers import Outcome
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.output import check_target
from mobility_core.scoring.recent import Records

log = logging.getLogger(__name__)

_GENERAL_TRANSLATOR = "journey"  # an alias of the next-location model, which serves the pairs that have no model


def score(
    workspace: Workspace,
    events: Sequence[Path],
    out: Path,
    *,
    model: str = CHAMPION,
    cells: Sequence[Path] = (),
    changes: Sequence[str] = (),
    top: int = 3,
    horizon: int = 1,
) -> Outcome:
    from mobility_core.scoring import predictions

    with _opened(workspace, events, cells, changes, out) as (registry, records):
        bundle = _fetch(registry, Task(workspace).name, model)
        return _tell(predictions.score(bundle, records, out, top, horizon), [bundle], out)


def forecast(
    workspace: Workspace,
    events: Sequence[Path],
    out: Path,
    *,
    model: str = CHAMPION,
    cells: Sequence[Path] = (),
    changes: Sequence[str] = (),
    horizon: int = 1,
    by_group: bool = False,
    zones: Path | None = None,
    flows: Path | None = None,
) -> Outcome:
    from mobility_core.forecast import crowds

    with _opened(workspace, events, cells, changes, out, *filter(None, [flows])) as (registry, records):
        bundle, min_count = _fetch(registry, Task(workspace).name, model), workspace.params.privacy.min_count
        outcome = crowds.forecast(bundle, records, out, horizon, by_group, zones, flows, min_count=min_count)
        return _tell(outcome, [bundle], out)


def translate(
    workspace: Workspace,
    events: Sequence[Path],
    out: Path,
    to_group: str,
    *,
    from_group: str | None = None,
    model: str = CHAMPION,
    cells: Sequence[Path] = (),
    changes: Sequence[str] = (),
) -> Outcome:
    from mobility_core.scoring import translations

    with _opened(workspace, events, cells, changes, out) as (registry, records):
        bundles, horizon = _translators(registry, model, from_group, to_group), workspace.params.translation.horizon
        outcome = translations.translate(bundles, records, out, to_group, from_group, horizon)
        return _tell(outcome, list(bundles.values()), out)


@contextmanager
def _opened(
    workspace: Workspace, events: Sequence[Path], cells: Sequence[Path], changes: Sequence[str], *outs: Path
) -> Iterator[tuple[Registry, Records]]:
    for path, out in product((*events, *cells), outs):
        check_target(out)
        if not path.exists():
            raise SettingsError(f"There is no file or folder {path}.")
        if out.resolve().is_relative_to(path.resolve()):
            raise SettingsError(f"The output {out} would overwrite the input {path}, or join it. Choose another file.")
    if wrong := [change for change in changes if not change.startswith(("input.", "input="))]:
        raise SettingsError(f"Only input settings can differ from the model's, so --set {wrong[0]} has no place here.")
    reading = Params.read(workspace.root / "params.yaml", changes).input
    with open_registry(workspace) as registry:
        yield registry, Records(events, cells, reading, workspace.work)


def _is_uri(model: str) -> bool:
    return ":" in model or "/" in model


def _fetch(registry: Registry, name: str, model: str) -> Bundle:
    return registry.bundle(model if _is_uri(model) else registry.require(name, model))


def _translators(registry: Registry, model: str, from_group: str | None, to_group: str) -> dict[str | None, Bundle]:
    """The model of each pair that ends in the group, and under None the one that serves all other groups."""
    if _is_uri(model):
        return {None: registry.bundle(model)}
    workspace = registry.workspace
    listed = workspace.params.translation.pairs
    pairs = [pair for pair in listed if pair[1] == to_group and from_group in (None, pair[0])]
    if len(pairs) > 1 and model.isdecimal():
        raise SettingsError(f"Several pairs end in {to_group}, each with versions of its own. Choose one with --from.")
    bundles: dict[str | None, Bundle] = {pair[0]: _fetch(registry, Task(workspace, pair).name, model) for pair in pairs}
    wanted = model in (CHAMPION, _GENERAL_TRANSLATOR) and not (from_group and pairs)
    if wanted and (general := registry.find(Task(workspace).name, _GENERAL_TRANSLATOR)):
        bundles[None] = registry.bundle(general)
    if not bundles:
        known = ", ".join(f"{source} to {target}" for source, target in listed) or "none"
        raise SettingsError(
            f"No {model} model translates {from_group or 'any group'} into {to_group}. The pairs are: {known}. "
            f"Add yours to translation.pairs and run `dvc repro`, or use --model {_GENERAL_TRANSLATOR}."
        )
    return bundles


def _tell(outcome: Outcome, bundles: Sequence[Bundle], out: Path) -> Outcome:
    statuses = ", ".join(f"{users:,} {status}" for status, users in outcome.users.items()) or "none"
    log.info(f"Wrote {out} with {' and '.join(bundle.title for bundle in bundles)}. Users: {statuses}.")
    for note in outcome.drift:
        log.warning(f"Drift: {note}")
    return outcome
