"""Commands that run the pipeline and its servers."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated, Literal

from typer import Argument, Option

from flows import stages
from flows.commands.options import Horizon
from flows.workspace.paths import Workspace
from mobility_core.errors import SettingsError

Cron = Annotated[str, Option(metavar="CRON", help="A schedule in input.timezone, or off.")]
Port = Annotated[int, Option(metavar="N", help="0 takes any free port.")]


def retrain() -> None:
    """Run the Prefect flow `retrain` once."""
    from flows.orchestration.run_once import retrain_once
    from flows.workspace.results import results_text

    retrain_once(Workspace.find())
    print(results_text(Workspace.find()))


def serve(
    retrain_cron: Cron = "0 3 * * 1",
    score_cron: Cron = "*/10 * * * *",
    prefect_port: Port = 4200,
    mlflow_port: Port = 5000,
    host: Annotated[Literal["127.0.0.1", "0.0.0.0"], Option(help="0.0.0.0 is for a container.")] = "127.0.0.1",
    horizon: Horizon = 1,
    forecast: Annotated[bool, Option("--forecast", help="Also forecast the crowds for each delivery.")] = False,
    format: Annotated[Literal["csv", "parquet", "geojson"], Option(help="Of the inbox's scores.")] = "csv",
    settle_seconds: Annotated[float, Option(metavar="S", help="How long a delivery must lie unchanged.")] = 30,
    next_place: Annotated[bool, Option("--next-place", help="Also rank each user's next place.")] = False,
    statistics: Annotated[bool, Option("--statistics", help="Also keep the statistics current.")] = False,
    as_of: Annotated[
        Literal["latest", "last-seen"], Option(help="With last-seen, each delivery is scored by itself.")
    ] = "latest",
) -> None:
    """Run both UIs, and retrain and score on a schedule."""
    from flows.orchestration.service import ServiceOptions, run_service

    if horizon < 1 or settle_seconds < 0:
        raise SettingsError("--horizon must be at least 1, and --settle-seconds at least 0.")
    options = ServiceOptions(
        host=host,
        prefect_port=prefect_port,
        mlflow_port=mlflow_port,
        crons={"retrain": retrain_cron, "score": score_cron},
        score_parameters={
            "horizon": horizon,
            "forecast": forecast,
            "format": format,
            "settle_seconds": settle_seconds,
            "next_place": next_place,
            "as_of": as_of,
            "statistics": statistics,
        },
    )
    run_service(Workspace.find(), options)
    print("Stopped.")


def stage(
    name: Annotated[str, Argument(metavar="NAME", help="A module of flows/stages.")],
    items: Annotated[list[str], Argument(metavar="[ITEM]", help="Of a stage with foreach, such as a model.")] = [],
) -> None:
    """Run one stage of dvc.yaml. `dvc repro` calls this."""
    from flows.workspace.orphans import end_with_parent
    from flows.workspace.revisions import require_latest_revision

    names = [module.name for module in iter_modules(stages.__path__)]
    if name not in names:
        raise SettingsError(f"There is no stage {name!r}. The stages are: {', '.join(names)}.")
    end_with_parent()
    workspace = Workspace.find()
    require_latest_revision(workspace)
    import_module(f"flows.stages.{name}").run(workspace, *items)
