"""Turn clean events into sequences, and report what each rule leaves."""

import logging
from pathlib import Path

from flows.workspace.paths import Workspace
from mobility_core.errors import DataError
from mobility_core.files import remove, scratch_folder, write_json
from mobility_core.privacy import publish
from mobility_core.records.expectations import gate_sequences
from mobility_core.records.store import EventStore
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.discretize import discretize
from mobility_core.traces.training_days import training_interval

log = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    settings = workspace.params.settings
    with scratch_folder("discretize", workspace.work) as work:
        work.chmod(workspace.work.stat().st_mode)  # a cluster's workers write there too
        events = work / "events"
        draft = work / "outputs"
        _write_training_events(workspace, events)
        locations = discretize(events, draft, settings, workspace.records).domain.size
        page = workspace.reports / "sequences.html"
        gate_sequences(draft / "sequences", locations, settings.discretize.step_minutes, page)
        _move_outputs(draft, workspace.data)

    dataset = Dataset(workspace.data)
    _report(dataset, settings.privacy.min_count, workspace.reports / "discretize.json")
    try:
        dataset.require_examples()
    except DataError as error:  # the sequences are sound, so only training has to stop
        log.warning(error)


def _write_training_events(workspace: Workspace, folder: Path) -> None:
    """The store's clean events in the days that models learn from."""
    store = EventStore(workspace.records)
    interval = training_interval(store.summary("days"), store.input.zone, workspace.params.training.days)
    store.write_events(folder, interval)


def _move_outputs(draft: Path, data: Path) -> None:
    for output in list(draft.iterdir()):
        remove(data / output.name)
        output.replace(data / output.name)


def _report(dataset: Dataset, min_count: int, file: Path) -> None:
    locations = dataset.domain.size
    examples = dataset.summary["examples"]
    funnel = publish(dataset.funnel, min_count)
    write_json(
        file, {"locations": locations, "examples": examples, "funnel": funnel.set_index("rule").to_dict("index")}
    )

    table = funnel.astype("string").fillna(f"<{min_count}").rename(columns={"rule": "left after"})
    log.info(table.to_string(index=False))
    log.info(f"{locations:,} locations, {sum(examples.values()):,} examples")
