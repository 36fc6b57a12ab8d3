"""The answers for the inbox's deliveries: as of where the feed now ends, with the store's events as history.

A run parses each delivery once, cleans the recent events once, and works out each output once. So deliveries that wait
together get the same answers.
"""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

from flows.orchestration import inbox
from flows.registry import scoring
from flows.registry.versions import CHAMPION, Registry, open_registry
from flows.workspace.forgotten import read_forgotten
from flows.workspace.paths import Workspace
from flows.workspace.tasks import Task
from mobility_core.errors import MobilityError
from mobility_core.records.deliveries import Deliveries, Remembered
from mobility_core.records.feed_end import feed_end
from mobility_core.records.store import EventStore
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.moment import LAST_SEEN, LATEST, AsOf, Moment
from mobility_core.scoring.outcome import Outcome
from mobility_core.scoring.reading import HISTORY, CleanRecords, Records, cleaned, input_settings
from mobility_core.units import MICROSECONDS_PER_DAY

_BEHIND = (
    "This delivery ends over a day before that moment, which another one set. If that one's dates are wrong, take it "
    "out with `mobility withdraw`."
)


@contextmanager
def delivery_writers(
    workspace: Workspace, ready: Sequence[inbox.Delivery], answers: Mapping[str, scoring.Answer], as_of: str
) -> Iterator[dict[str, inbox.Writer]]:
    """A writer for each of the `answers`, which are keyed by the name of their file."""
    with ExitStack() as resources:
        run = _InboxRun(workspace, ready, resources)
        write = run.write_by_itself if as_of == LAST_SEEN else run.write
        yield {name: partial(write, answer) for name, answer in answers.items()}


@dataclass(frozen=True)
class _Present:
    """The store's events as of the feed's end, and the outputs that have been made of them."""

    clean: CleanRecords
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # by the name of their file in `clean.work`


class _InboxRun:
    """It does its work when a delivery first asks for it, so that a fault shows in that delivery's task."""

    def __init__(self, workspace: Workspace, ready: Sequence[inbox.Delivery], resources: ExitStack) -> None:
        self._workspace = workspace
        self._resources = resources
        self._memory = Deliveries(workspace.deliveries)
        self._never_tried = [delivery.path for delivery in ready if delivery.read_receipt() is None]
        self._remembered: dict[Path, Remembered] = {}
        self._present: _Present | None = None
        self._present_files = resources.enter_context(ExitStack())

    def write(self, answer: scoring.Answer, delivery: Path, out: Path) -> Outcome:
        """A delivery that ends before the present's history begins is answered as of its own end."""
        self._remember(delivery)
        present = self._read_present()
        own_end = feed_end(self._remembered[delivery].files)
        behind = present.clean.moment.time - own_end.time if own_end and present.clean.moment else 0
        if own_end and behind > HISTORY:
            return self._answer(answer, self._records(as_of=Moment.at(own_end)), out)

        shared = present.clean.work / out.name
        if out.name not in present.outcomes:
            present.outcomes[out.name] = self._answer(answer, present.clean, shared)
        shutil.copyfile(shared, out)
        outcome = present.outcomes[out.name]
        return replace(outcome, feed=[*outcome.feed, _BEHIND]) if behind > MICROSECONDS_PER_DAY else outcome

    def write_by_itself(self, answer: scoring.Answer, delivery: Path, out: Path) -> Outcome:
        """For the step after each user's last in the delivery. A forecast needs one moment, which is its end."""
        self._remember(delivery)
        as_of = LATEST if out.stem == inbox.FORECAST else LAST_SEEN
        return self._answer(answer, self._records([delivery], as_of), out)

    @cached_property
    def _registry(self) -> Registry:
        return self._resources.enter_context(open_registry(self._workspace, read_only=True))

    @cached_property
    def _champion(self) -> Bundle:
        """It settles what the settings leave open in reading a delivery."""
        return scoring.fetch(self._registry, Task(self._workspace), CHAMPION)

    def _answer(self, answer: scoring.Answer, records: Records | CleanRecords, out: Path) -> Outcome:
        return answer(scoring.Job(self._registry, records, out)).outcome

    def _remember(self, delivery: Path) -> None:
        """Store the delivery, and with it the run's other new ones, so that all are history for the first answer.

        A delivery that an earlier run began may be what crashed that run. It is stored only in its own turn.
        """
        self._remember_one(delivery)
        while self._never_tried:
            with suppress(MobilityError, OSError):  # its own task will report that
                self._remember_one(self._never_tried.pop(0))

    def _remember_one(self, delivery: Path) -> None:
        if delivery in self._remembered:
            return
        input = input_settings(self._champion, self._workspace.params.input, EventStore(self._workspace.records))
        clean = self._champion.settings.clean
        self._remembered[delivery] = self._memory.remember(delivery, input, clean, read_forgotten(self._workspace))
        self._present = None
        self._present_files.close()

    def _read_present(self) -> _Present:
        if self._present is None:
            records = replace(self._records(), ends_with_deliveries=True)
            self._present = _Present(self._present_files.enter_context(cleaned(self._champion, records)))
        return self._present

    def _records(self, events: Sequence[Path] = (), as_of: AsOf = LATEST) -> Records:
        return scoring.workspace_records(self._workspace, events, inbox.cell_tables(self._workspace), as_of)
