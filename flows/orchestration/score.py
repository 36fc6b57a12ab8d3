"""The `score` flow: a task for each new delivery in the inbox."""

import traceback
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal
from urllib.parse import quote

from filelock import FileLock
from prefect import flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.runtime import deployment
from prefect.states import Completed, Failed
from prefect.utilities.annotations import opaque
from pydantic import Field

from flows.orchestration import inbox
from flows.orchestration.faults import TransientError, hide_traceback, is_transient
from flows.workspace.leftovers import remove_leftovers
from flows.workspace.orphans import end_with_parent
from flows.workspace.paths import Workspace
from flows.workspace.tasks import translation_pairs
from mobility_core.errors import MobilityError
from mobility_core.files import scratch_folder
from mobility_core.records.file_names import naming_no_user

if TYPE_CHECKING:
    from flows.registry.scoring import Answer

_UNFINISHED = "Unfinished"  # the state of a delivery that changed while it was read
_RETRY_SECONDS = 5


@flow(name="score")
def score(
    horizon: Annotated[int, Field(ge=1)] = 1,
    forecast: bool = False,
    format: Literal["csv", "parquet", "geojson"] = "csv",
    settle_seconds: Annotated[float, Field(ge=0)] = 30,
    next_place: bool = False,
    as_of: Literal["latest", "last-seen"] = "latest",
    statistics: bool = False,
) -> State[Any]:
    """Write predictions and translations for what is new in data/inbox, with the champions.

    Args:
        horizon: Steps ahead, for predictions and forecasts.
        forecast: Also write the expected devices at each location.
        format: Of the files in data/scores/inbox.
        settle_seconds: How long a delivery must lie unchanged to count as whole.
        next_place: Also write the other places that each user may go to next.
        as_of: latest answers for everybody as of where the feed ends. last-seen scores each delivery by itself.
        statistics: Also bring the daily and the monthly table in reports/live_statistics up to date.
    """
    if deployment.id:
        end_with_parent()
    workspace = Workspace.find()
    with FileLock(workspace.inbox_lock):
        with naming_no_user():
            arrivals = inbox.find_arrivals(workspace, settle_seconds)
        if not arrivals.ready:
            return _final_state([], arrivals.still_changing)
        from flows.orchestration.inbox_answers import delivery_writers  # only now, as most runs find nothing new
        from flows.orchestration.inbox_erasure import without_forgotten

        remove_leftovers(workspace)
        try:
            answers = _answers(workspace, horizon, forecast, next_place)
            ready = without_forgotten(workspace, arrivals.ready)
        except MobilityError as error:
            return Failed(message=str(error))
        files = {f"{name}.{format}": answer for name, answer in answers.items()}
        states = []
        with delivery_writers(workspace, ready, files, as_of) as writers:
            for delivery in ready:
                deliver = _deliver.with_options(task_run_name=delivery.label)
                states.append(deliver(opaque(delivery), opaque(writers), return_state=True))
        if statistics:
            _update_statistics()
    return _final_state(states, arrivals.still_changing)


def _answers(workspace: Workspace, horizon: int, forecast: bool, next_place: bool) -> dict[str, "Answer"]:
    """What gives each file that a delivery gets, by its name without the ending."""
    from flows.registry import scoring

    answers: dict[str, Answer] = {"predictions": partial(scoring.score, horizon=horizon)}
    for _, group in translation_pairs(workspace):
        answers[f"translation-{quote(group, safe='')}"] = partial(scoring.translate, to_group=group)
    if forecast:
        answers[inbox.FORECAST] = partial(scoring.forecast, horizon=horizon)
    if next_place:
        answers["next-place"] = partial(scoring.score, next_place=True)
    return answers


@task(
    name="delivery",
    retries=1,  # so that the other deliveries wait little. The next run tries again
    retry_delay_seconds=_RETRY_SECONDS,
    retry_condition_fn=is_transient,
    cache_policy=NO_CACHE,
)
def _deliver(delivery: inbox.Delivery, writers: dict[str, inbox.Writer]) -> State[Any] | None:
    from flows.registry.scoring import describe_outcome, warnings_of

    logger = get_run_logger()
    try:
        outcomes = inbox.deliver(delivery, writers)
    except inbox.DeliveryChangedError:
        return Completed(name=_UNFINISHED, message="It changed while it was read, so the next run takes it.")
    except MobilityError as error:
        logger.error("%s", error)
        raise
    except OSError as error:  # its whole text holds a path, which may name a user
        raise TransientError(error.strerror or type(error).__name__) from None
    except Exception:
        raise TransientError(hide_traceback(delivery.workspace, "score", traceback.format_exc())) from None
    for name, outcome in outcomes.items():
        logger.info("Wrote %s. %s", name, describe_outcome(outcome, delivery.workspace.params.privacy.min_count))
        for warning in warnings_of(outcome):
            logger.warning("%s", warning)
    return None if outcomes else Completed(name="UpToDate")


@task(name="statistics", cache_policy=NO_CACHE)
def _update_statistics() -> None:
    """They lie beside the stage's tables, which DVC must be able to repeat from the snapshots alone."""
    from flows.workspace.statistics import own_events, update_tables

    workspace = Workspace.find()
    with scratch_folder("statistics", workspace.work) as work:
        update_tables(workspace, own_events(workspace, inbox.cell_tables(workspace), work), "live_statistics")


def _final_state(states: Sequence[State[Any]], still_changing: int) -> State[Any]:
    """The flow's, from those of its deliveries."""
    failed = [state for state in states if state.is_failed()]
    scored = sum(state.name == "Completed" for state in states)
    unfinished = still_changing + sum(state.name == _UNFINISHED for state in states)
    summary = f"{scored} scored, {len(failed)} failed, {unfinished} still being written."
    if not failed:
        return Completed(message=summary)
    first_error = failed[0].result(raise_on_failure=False)
    return Failed(message=f"{summary}\n{first_error}")
