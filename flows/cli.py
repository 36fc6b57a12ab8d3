"""The `mobility` command. It imports only what the chosen command needs."""

import argparse
import logging
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from flows.workspace.paths import Workspace
from mobility_core.errors import MobilityError, SettingsError

_DISK_ERROR = 74
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> None:
    arguments = vars(_parser().parse_args(argv))
    for package in ("flows", "mobility_core"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [logging.StreamHandler()], False
        logger.setLevel(logging.INFO)
    try:
        if isinstance(message := arguments.pop("run")(**arguments), str):
            print(message)
    except MobilityError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        print(f"Error: {error}. Check the disk's free space and the permissions, and run again.", file=sys.stderr)
        sys.exit(_DISK_ERROR)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mobility",
        description="Predict where visitors go next from call detail records. In a workspace, `dvc repro` trains.",
        epilog="Exit status 65 means bad data, and 2 bad usage or settings.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Callable[..., Any], summary: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        added.set_defaults(run=run)
        return added

    def paths(to: Any, name: str, help: str) -> None:
        several = 1 if name == "--cells" else "+"  # or it would swallow the records that follow it
        to.add_argument(name, type=Path, nargs=several, action="extend", default=[], metavar="PATH", help=help)

    def changes(to: argparse.ArgumentParser, help: str) -> None:
        to.add_argument("--set", dest="changes", action="append", default=[], metavar="KEY=YAML", help=help)

    def scoring(name: str, summary: str) -> argparse.ArgumentParser:
        added = command(name, _in_workspace("commands.answers", name), summary)
        paths(added, "events", "files or folders of raw records")
        added.add_argument("--out", type=Path, required=True, metavar="FILE", help=".csv, .parquet or .geojson")
        added.add_argument("--model", default="champion", help="an alias, a version or an MLflow URI (%(default)s)")
        paths(added, "--cells", "cell tables with antennas newer than the model")
        changes(added, "read the files otherwise than params.yaml says, such as input.date_order=day_first")
        return added

    init = command("init", _init, "make a workspace")
    init.add_argument("folder", type=Path, metavar="DIR")
    source = init.add_mutually_exclusive_group(required=True)
    source.add_argument("--demo", action="store_true", help="on simulated roamers in Italy")
    paths(source, "--events", "on these files or folders of records")
    paths(init, "--cells", "the cell table, if the records have cell ids")
    changes(init, "change a setting, such as discretize.resolution_km=1; repeatable")

    add = command("add", _add, "add a snapshot of raw records, versioned by DVC")
    add.add_argument("events", type=Path, nargs="*", metavar="PATH", help="files or folders of raw records")
    paths(add, "--cells", "a new or changed cell table")
    add.add_argument("--name", help="of the snapshot (today's date)")

    command("results", _in_workspace("commands.results", "results"), "print the comparison tables of the last run")

    score = scoring("score", "predict where each user goes next")
    score.add_argument("--top", type=int, default=3, metavar="K", help="locations for each step (%(default)s)")

    translate = scoring("translate", "translate each user's latest whole window into another group's")
    translate.add_argument("--to", dest="to_group", required=True, metavar="GROUP", help="such as KR")
    translate.add_argument("--from", dest="from_group", metavar="GROUP", help="take every user to be of this group")

    forecast = scoring("forecast", "forecast the devices at each location")
    forecast.add_argument("--by-group", action="store_true", help="a figure for each group")
    forecast.add_argument("--zones", type=Path, metavar="FILE", help="GeoJSON polygons to count by instead")
    forecast.add_argument("--flows", type=Path, metavar="FILE", help="also write the expected flows between them")
    for ahead in (score, forecast):
        ahead.add_argument("--horizon", type=int, default=1, metavar="H", help="steps 1 to H ahead (%(default)s)")

    command("models", _in_workspace("commands.champions", "listing"), "list the registry")
    promote = command("promote", _promote, "pin or roll back a champion")
    promote.add_argument("name", metavar="NAME", help="a registered model, such as next-location")
    choice = promote.add_mutually_exclusive_group(required=True)
    choice.add_argument("which", nargs="?", metavar="VERSION", help="a version number or an alias")
    choice.add_argument("--unpin", action="store_true", help="let retraining promote again")

    command("retrain", _in_workspace("orchestration.commands", "retrain"), "run the Prefect flow `retrain` once")
    serve = command("serve", _in_workspace("orchestration.commands", "serve"), "run both UIs and the schedules")
    for flow, cron in (("retrain", "0 3 * * 1"), ("score", "*/10 * * * *")):
        serve.add_argument(
            f"--{flow}-cron", default=cron, metavar="CRON", help="in input.timezone, or off (%(default)s)"
        )
    for server, port in (("prefect", 4200), ("mlflow", 5000)):
        serve.add_argument(f"--{server}-port", type=int, default=port, metavar="N", help="0 for any (%(default)s)")
    serve.add_argument("--host", default="127.0.0.1", choices=("127.0.0.1", "0.0.0.0"), help="0.0.0.0 in a container")
    inbox = serve.add_argument_group("scoring of data/inbox")
    inbox.add_argument("--horizon", type=int, default=1, metavar="H", help="steps 1 to H ahead (%(default)s)")
    inbox.add_argument("--forecast", action="store_true", help="also forecast the devices at each location")
    inbox.add_argument("--format", default="csv", choices=("csv", "parquet", "geojson"), help="(%(default)s)")
    inbox.add_argument(
        "--settle-seconds",
        type=float,
        default=30,
        metavar="S",
        help="a file must lie unchanged this long (%(default)s)",
    )

    simulate = command("simulate", _simulate, "write simulated records: events/ and cells.csv")
    simulate.add_argument("folder", type=Path, metavar="DIR")
    simulate.add_argument("--users", type=int, default=10_000, metavar="N", help="(%(default)s)")
    simulate.add_argument("--seed", type=int, default=0, metavar="S", help="another seed, other visitors (%(default)s)")

    stage = command("stage", _stage, "run one stage of dvc.yaml; `dvc repro` calls this")
    stage.add_argument("name", choices=sorted(path.stem for path in Path(__file__).parent.glob("stages/[!_]*.py")))
    stage.add_argument("item", nargs="*")
    return parser


def _load(module: str) -> Any:
    return import_module(f"flows.{module}")


def _in_workspace(module: str, function: str) -> Callable[..., Any]:
    return lambda **arguments: getattr(_load(module), function)(Workspace.find(), **arguments)


def _init(folder: Path, demo: bool, events: list[Path], cells: list[Path], changes: list[str]) -> str:
    import shlex

    from flows.workspace.scaffold import init

    if demo and cells:
        raise SettingsError("The demo brings its own cell table. Use --cells with --events.")
    init(folder, events, cells, changes)
    return f"Made the workspace. Its settings are in params.yaml. Next:\n  cd {shlex.quote(str(folder))}\n  dvc repro"


def _add(events: list[Path], cells: list[Path], name: str | None) -> str:
    from flows.workspace.snapshots import add_snapshot

    if not events and not cells:
        raise SettingsError("Name files of records, or a cell table with --cells.")
    name = add_snapshot(Workspace.find(), events, cells, name)
    return f"Added the snapshot {name}. Run `dvc repro`, then commit data/raw/{name}.dvc and dvc.lock."


def _promote(name: str, which: str | None, unpin: bool) -> str:
    from flows.commands.champions import promote

    return promote(Workspace.find(), name, which)


def _simulate(folder: Path, users: int, seed: int) -> str:
    from flows.workspace.params import Simulation
    from mobility_core.records.simulator import write_simulation

    Simulation.parse({"users": users, "seed": seed})
    if any((folder / name).exists() for name in ("events", "cells.csv")):
        raise SettingsError(f"{folder} already has events or cells.csv. Name another folder.")
    write_simulation(folder, users, seed)
    return f"Wrote {users:,} simulated users to {folder / 'events'} and {folder / 'cells.csv'}."


def _stage(name: str, item: list[str]) -> None:
    from flows.workspace.locking import end_with_parent

    end_with_parent()
    _load(f"stages.{name}").run(Workspace.find(), *item)
