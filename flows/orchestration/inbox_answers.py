"""The answers for the inbox's deliveries: as of where the feed now ends, with the store's events as history.

A run reads each delivery once, cleans the recent events once, and works out each output once. So deliveries that wait
together get the same answers.
"""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from flows.orchestration import inbox
from flows.registry import scoring
from flows.registry.versions import CHAMPION, Registry, open_registry
from flows.workspace.paths import Workspace
from flows.workspace.tasks import Task
from mobility_core.errors import MobilityError
from mobility_core.records.deliveries import Deliveries
from mobility_core.records.store import EventStore
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.moment import LAST_SEEN, LATEST
from mobility_core.scoring.outcome import Outcome
from mobility_core.scoring.reading import CleanRecords, Records, cleaned, input_settings


@contextmanager
def delivery_writers(
    workspace: Workspace, ready: Sequence[inbox.Delivery], answers: Mapping[str, scoring.Answer], as_of: str
) -> Iterator[dict[str, inbox.Writer]]:
    """A writer for each of the `answers`, which are keyed by the name of their file."""
    with ExitStack() as resources:
        run = _InboxRun(workspace, ready, as_of, resources)
        yield {name: partial(run.write, answer) for name, answer in answers.items()}


class _InboxRun:
    """It does its work when a delivery first asks for it, so that a fault shows in that delivery's task."""

    def __init__(self, workspace: Workspace, ready: Sequence[inbox.Delivery], as_of: str, resources: ExitStack) -> None:
        self._workspace = workspace
        self._as_of = as_of
        self._resources = resources
        self._reading = resources.enter_context(ExitStack())
        self._memory = Deliveries(workspace.deliveries)
        self._untried = [delivery.path for delivery in ready if delivery.read_receipt() is None]
        self._remembered: set[Path] = set()
        self._registry: Registry | None = None
        self._clean: CleanRecords | None = None
        self._read_for: object = None  # what `_clean` was made of
        self._written: dict[str, tuple[Path, Outcome]] = {}  # from `_clean`, by the file's name

    def write(self, answer: scoring.Answer, delivery: Path, out: Path) -> Outcome:
        if self._registry is None:
            self._registry = self._resources.enter_context(open_registry(self._workspace, read_only=True))
        champion = scoring.fetch(self._registry, Task(self._workspace), CHAMPION)
        self._remember(delivery, champion)
        clean = self._read(delivery, champion)
        if out.name not in self._written:
            file = clean.work / out.name
            lacks_a_moment = self._as_of == LAST_SEEN and out.stem == inbox.FORECAST
            records = self._records([delivery], LATEST) if lacks_a_moment else clean
            self._written[out.name] = file, answer(scoring.Job(self._registry, records, file)).outcome
        file, outcome = self._written[out.name]
        shutil.copyfile(file, out)
        return outcome

    def _remember(self, delivery: Path, champion: Bundle) -> None:
        """The other new deliveries too. One that has been tried before may bring the run down, so it waits its turn."""
        input = input_settings(champion, self._workspace.params.input, EventStore(self._workspace.records))

        def remember(path: Path) -> None:
            if path not in self._remembered:
                self._memory.remember(path, input, champion.settings.clean)
                self._remembered.add(path)

        remember(delivery)
        while self._untried:
            with suppress(MobilityError, OSError):  # its own task will report that
                remember(self._untried.pop(0))

    def _read(self, delivery: Path, champion: Bundle) -> CleanRecords:
        """With `last-seen`, a delivery is scored by itself."""
        events = [delivery] if self._as_of == LAST_SEEN else []
        wanted = (events, len(self._remembered))
        if self._clean is None or wanted != self._read_for:
            self._clean = None
            self._written = {}
            self._reading.close()
            self._clean = self._reading.enter_context(cleaned(champion, self._records(events, self._as_of)))
            self._read_for = wanted
        return self._clean

    def _records(self, events: Sequence[Path], as_of: str) -> Records:
        records = scoring.workspace_records(self._workspace, events, inbox.cell_tables(self._workspace), as_of)
        return replace(records, ends_with_deliveries=not events)
