"""The `mobility` command: the list of its commands, and how an error reaches the user.

Every command is imported here, so each imports the libraries that it needs only when it runs. That keeps `--help` and
shell completion quick.
"""

import atexit
import gc
import logging
import sys
from collections.abc import Sequence

import typer

from flows.commands import answers, erasure, operations, registry, stats, upgrade, withdraw, workspace
from flows.commands.options import CommandWithSeveralEvents
from mobility_core.errors import MobilityError
from mobility_core.records.file_names import has_masked_name

_DISK_ERROR = 74  # EX_IOERR of sysexits.h
_ABOUT_MASKED_NAMES = "A * hides what may be a user id. `mobility files [PATH...]` shows each file's whole path."
_NEW_OBJECTS = 100_000  # between two garbage collections

app = typer.Typer(
    name="mobility",
    help="Predict where visitors go next from call detail records. In a workspace, `dvc repro` trains.",
    epilog="Exit status 65 means bad data, and 2 bad usage or settings.",
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # such a traceback can show variables, and those hold records
)
app.command(cls=CommandWithSeveralEvents)(workspace.init)
app.command()(workspace.add)
app.command()(workspace.files)
app.command()(upgrade.upgrade)
app.command()(workspace.results)
app.command()(answers.score)
app.command()(answers.translate)
app.command()(answers.forecast)
app.command()(stats.stats)
app.command()(registry.models)
app.command()(registry.promote)
app.command()(registry.retire)
app.command()(operations.retrain)
app.command()(operations.serve)
app.command()(withdraw.withdraw)
app.command()(erasure.remove)
app.command()(erasure.forget)
app.command()(erasure.prune)
app.command()(workspace.simulate)
app.command()(operations.stage)


def main(arguments: Sequence[str] | None = None) -> None:
    _collect_garbage_less_often()
    _log_to_terminal()
    try:
        app(arguments, prog_name="mobility")
    except MobilityError as error:
        print(f"Error: {error}", file=sys.stderr)
        if has_masked_name(str(error)):
            print(_ABOUT_MASKED_NAMES, file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        print(f"Error: {error}. Check the disk's free space and the permissions, and run again.", file=sys.stderr)
        sys.exit(_DISK_ERROR)


def _collect_garbage_less_often() -> None:
    """The large libraries make millions of lasting objects. Searching them takes a second on import, and one on exit.

    The command owns its process. The library, which does not, leaves the collector alone.
    """
    gc.set_threshold(_NEW_OBJECTS)
    atexit.register(gc.freeze)


def _log_to_terminal() -> None:
    for package in ("flows", "mobility_core"):
        logger = logging.getLogger(package)
        logger.handlers = [logging.StreamHandler()]
        logger.propagate = False
        logger.setLevel(logging.INFO)
