"""Raw records to the data that models are fitted to."""

import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mobility_core.api.tables import TableLike, as_sources
from mobility_core.errors import SettingsError
from mobility_core.files import remove, scratch_folder
from mobility_core.records.reader import Snapshot, Validation, read_records
from mobility_core.settings import Settings
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.discretize import discretize
from mobility_core.traces.linking import link
from mobility_core.traces.links import Links
from mobility_core.traces.settings import Pair
from mobility_core.traces.training_days import cut_events, training_interval


@dataclass(frozen=True, eq=False)
class Data:
    """Validated and discretized records."""

    folder: Path  # the working files, which hold user ids
    settings: Settings  # with what the reader found, such as the time zone
    validation: Validation  # the account of every row that was read
    dataset: Dataset  # the sequences of locations
    links: Links  # the linked windows of each pair of groups

    def __repr__(self) -> str:
        return f"<Data of {self.validation.rows_kept:,} events, on {self.dataset.domain.size:,} locations>"

    @property
    def records(self) -> Path:
        """The folder of the clean events and the cell table."""
        return self.folder / "records"


def prepare(
    events: TableLike,
    cells: TableLike | None = None,
    *,
    folder: Path | str | None = None,
    expectations: Mapping[str, Any] | None = None,
    **settings: Any,
) -> Data:
    """Validate, discretize and link records. `settings` are the blocks of `params.yaml`, such as `window=3`.

    Working files go to the new `folder`, or else to a temporary one that lasts as long as the result.
    `expectations` are your own checks of the summary tables, as in a workspace's `expectations.yaml`.
    """
    from mobility_core.records.expectations import check_expectations  # slow to import, and only `prepare` needs it

    parsed = Settings.parse(settings)
    check_expectations(expectations)
    scratch = ExitStack()
    work = scratch.enter_context(scratch_folder("prepared")) if folder is None else new_folder(folder)
    try:
        with as_sources(events) as event_sources, as_sources(cells) as cell_sources:
            data = _prepare_in(work.absolute(), Snapshot("input", event_sources, cell_sources), parsed, expectations)
    except BaseException:
        scratch.close()
        remove(work)
        raise
    weakref.finalize(data.dataset, scratch.close)  # the data set may outlive `data`
    return data


def new_folder(folder: Path | str) -> Path:
    """The folder's path. Refuses one that exists, so that nothing is overwritten."""
    if Path(folder).exists():
        raise SettingsError(f"{folder} is already there. Name a new folder.")
    return Path(folder)


def _prepare_in(work: Path, snapshot: Snapshot, settings: Settings, expectations: Mapping[str, Any] | None) -> Data:
    from mobility_core.records.expectations import gate_records

    validation = read_records([snapshot], work / "records", settings.input, settings.clean)
    gate_records(validation, settings.clean, expectations=expectations, min_count=settings.privacy.min_count)
    interval = training_interval(validation.summaries["days"], validation.input.zone, settings.training.days)
    cut_events(work / "records" / "events", interval)
    dataset = discretize(work / "records" / "events", work, settings)
    links = link(dataset, settings.translation, work / "links")
    settled = settings.model_copy(update={"input": validation.input})
    return Data(folder=work, settings=settled, validation=validation, dataset=dataset, links=links)


def match_linked_pair(data: Data, pair: Sequence[str] | None) -> Pair:
    """The pair as the data spells it, if `prepare` linked its windows."""
    if pair:
        [matched] = data.dataset.match_pairs([pair])
        if matched in data.links.pairs:
            return matched
    raise SettingsError(
        f"pair must be one of those given to `prepare`, as in translation={{'pairs': [('NL', 'KR')]}}, and not {pair}."
    )
