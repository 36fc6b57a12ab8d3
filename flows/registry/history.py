"""The history of decisions. Each is a run of the MLflow experiment `decisions`, which is added to and never changed."""

import getpass
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, date, datetime
from enum import StrEnum
from typing import Any

from mlflow.entities import ViewType

from flows.registry.runs import experiment_id
from flows.registry.versions import CHAMPION, Registry

_FINISHED = "FINISHED"  # the status of a run whose decision has been carried out


class Action(StrEnum):
    """The words begin a sentence, in which a version follows."""

    PROMOTED = "Promoted"
    NOT_PROMOTED = "Did not promote"
    PINNED = "Pinned"
    UNPINNED = "Unpinned"
    REFUSED = "Refused"  # a damaged version that was chosen by hand
    LOST = "Lost"  # the alias or its version was deleted
    FOUND = "Found"  # the holder from before there was a history


@dataclass(frozen=True, kw_only=True)
class Decision:
    """What became of one alias of a registered model."""

    name: str  # of the registered model
    alias: str
    number: int  # counts the alias's decisions, since the clocks of a team's machines may differ
    action: str
    subject: str  # the version that the action is about, such as `version 3 (lstm)`
    reason: str
    by: str
    before: int | None  # the version that held the alias
    after: int | None
    fit: str = ""  # the `Version.fit` of `after`, which thereby outlives the version
    follows: int | None = None  # for a translation, the `number` of the choice for next location that it follows
    figures: dict[str, Any] = field(default_factory=dict)
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat())

    @property
    def day(self) -> date:
        return datetime.fromisoformat(self.time).date()

    @property
    def is_routine(self) -> bool:
        """Whether it only keeps the alias of a kind of model on that kind's best version."""
        return self.alias != CHAMPION and self.action in (Action.PROMOTED, Action.FOUND)

    @property
    def sentence(self) -> str:
        role = "" if self.alias == CHAMPION else f" for the alias {self.alias}"
        return f"{self.action} {self.subject}{role}: {self.reason}."


def current_user() -> str:
    """The name under which MLflow's server knows this user, or else the system does."""
    try:
        return os.environ.get("MLFLOW_TRACKING_USERNAME") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"user {os.getuid()}"


@contextmanager
def recording(registry: Registry, decision: Decision) -> Iterator[None]:
    """Record a decision, which the block carries out. Its run ends only when that is done."""
    client = registry.client
    tags = {
        "registered_model": decision.name,
        "alias": decision.alias,
        "decision": json.dumps(asdict(decision)),
        "mlflow.user": decision.by,
        "mlflow.note.content": decision.sentence,
    }
    experiment = experiment_id(client, registry.workspace, _experiment_name(registry))
    title = f"{decision.name}@{decision.alias}: {decision.action} {decision.subject}"
    run = client.create_run(experiment, tags=tags, run_name=title)
    yield
    client.update_run(run.info.run_id, _FINISHED)  # `set_terminated` would print links to the run


def read_history(registry: Registry, name: str, alias: str, holder: int | None) -> list[Decision]:
    """The oldest first. A decision that was interrupted counts only if the alias, now with `holder`, went its way."""
    recorded = [
        (Decision(**json.loads(run.data.tags["decision"])), run.info.status == _FINISHED)
        for run in _search_runs(registry, f"tags.registered_model = '{name}' AND tags.alias = '{alias}'")
    ]
    recorded.sort(key=lambda each: (each[0].number, each[0].time))
    carried_out = []
    for decision, is_finished in reversed(recorded):
        if is_finished or decision.after == holder:
            carried_out.append(decision)
            holder = decision.before
    return carried_out[::-1]


def _search_runs(registry: Registry, condition: str) -> Iterator[Any]:
    """Also those that were deleted in MLflow's UI, which only hides them."""
    experiment = registry.client.get_experiment_by_name(_experiment_name(registry))
    token = None
    while experiment:
        page = registry.client.search_runs([experiment.experiment_id], condition, ViewType.ALL, page_token=token)
        yield from page
        if not (token := page.token):
            return


def _experiment_name(registry: Registry) -> str:
    return registry.workspace.params.registry.prefix + "decisions"
