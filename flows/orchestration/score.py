"""The `score` flow: a task for each new delivery in the inbox."""

import traceback
from pathlib import Path
from typing import Annotated, Any, Literal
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
from flows.orchestration.faults import RETRY_SECONDS, TransientError, is_transient, keep_traceback
from flows.workspace.locking import end_with_parent
from flows.workspace.paths import Workspace
from mobility_core.errors import MobilityError


@flow(name="score")
def score(
    horizon: Annotated[int, Field(ge=1)] = 1,
    forecast: bool = False,
    format: Literal["csv", "parquet", "geojson"] = "csv",
    settle_seconds: Annotated[float, Field(ge=0)] = 30,
) -> State[Any]:
    """Write predictions and translations for what is new in data/inbox, with the champions.

    Args:
        horizon: Steps ahead, for predictions and forecasts.
        forecast: Also write the expected devices at each location.
        format: Of the files in data/scores/inbox.
        settle_seconds: How long a delivery must lie unchanged to count as whole.
    """
    if deployment.id:
        end_with_parent()
    workspace = Workspace.find()
    with FileLock(workspace.state / "inbox.lock"):  # not the workspace's lock: the champion scores during training
        ready, growing = inbox.arrivals(workspace, settle_seconds)
        try:
            writers = _writers(workspace, horizon, forecast, format) if ready else {}
        except MobilityError as error:
            return Failed(message=str(error))
        states = [
            _deliver.with_options(task_run_name=delivery.label)(opaque(delivery), opaque(writers), return_state=True)
            for delivery in ready
        ]
    faults = [str(state.result(raise_on_failure=False)) for state in states if state.is_failed()]
    growing += sum(state.name == "Unfinished" for state in states)
    scored = sum(state.name == "Completed" for state in states)
    summary = f"{scored} scored, {len(faults)} failed, {growing} still being written."
    return Failed(message=f"{summary}\n{faults[0]}") if faults else Completed(message=summary)


def _writers(workspace: Workspace, horizon: int, forecast: bool, ending: str) -> dict[str, inbox.Writer]:
    from flows.commands import answers as serving

    cells = inbox.cell_tables(workspace)

    def writer(function: Any, **options: Any) -> inbox.Writer:
        def write(records: Path, out: Path) -> Any:
            return function(workspace, [records], out, cells=cells, **options)

        return write

    writers = {"predictions": writer(serving.score, horizon=horizon)}
    for _, group in workspace.params.translation.pairs:
        writers[f"translation-{quote(group, safe='')}"] = writer(serving.translate, to_group=group)
    if forecast:
        writers["forecast"] = writer(serving.forecast, horizon=horizon)
    return {f"{name}.{ending}": write for name, write in writers.items()}


# One retry, so that the other deliveries wait little. The next run tries again.
@task(
    name="delivery",
    retries=1,
    retry_delay_seconds=RETRY_SECONDS[0],
    retry_condition_fn=is_transient,
    cache_policy=NO_CACHE,
)
def _deliver(delivery: inbox.Delivery, writers: dict[str, inbox.Writer]) -> State[Any] | None:
    logger = get_run_logger()
    try:
        outcomes = inbox.deliver(delivery, writers)
    except inbox.ChangedError:
        return Completed(name="Unfinished", message="It changed while it was read, so the next run takes it.")
    except MobilityError as error:
        logger.error("%s", error)
        raise
    except OSError as error:  # its text holds a path
        raise TransientError(error.strerror or type(error).__name__) from None
    except Exception:
        raise TransientError(keep_traceback(delivery.workspace, "score", traceback.format_exc())) from None
    for name, outcome in outcomes.items():
        logger.info("Wrote %s. Users: %s.", name, ", ".join(f"{n:,} {status}" for status, n in outcome.users.items()))
        for note in outcome.drift:
            logger.warning("Drift: %s", note)
    return None if outcomes else Completed(name="UpToDate")
