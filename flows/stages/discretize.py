"""Turn clean events into sequences, and report what each rule leaves."""

import logging

from flows.workspace.paths import Workspace
from mobility_core.errors import DataError
from mobility_core.files import remove, write_json
from mobility_core.privacy import suppress
from mobility_core.records.expectations import gate_sequences
from mobility_core.traces.discretize import discretize

log = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    params, draft = workspace.params, workspace.work / "discretize"
    remove(draft)
    dataset = discretize(workspace.records / "events", draft, params.settings)
    size, page = dataset.domain.size, workspace.reports / "sequences.html"
    gate_sequences(draft / "sequences", size, params.discretize.step_minutes, page)
    for output in list(draft.iterdir()):
        remove(workspace.data / output.name)
        output.replace(workspace.data / output.name)

    funnel = suppress(dataset.funnel.astype({"users": "Int64"}), "users", params.privacy.min_count)
    report = {
        "locations": size,
        "examples": dataset.summary["examples"],
        "funnel": funnel.set_index("rule").to_dict("index"),
    }
    write_json(workspace.reports / "discretize.json", report)
    shown = funnel.astype("string").fillna(f"<{params.privacy.min_count}").rename(columns={"rule": "left after"})
    log.info(
        f"{shown.to_string(index=False)}\n{size:,} locations, {sum(dataset.summary['examples'].values()):,} examples"
    )
    try:
        dataset.require_examples()
    except DataError as error:  # the sequences are sound, so only training has to stop
        log.warning(error)
