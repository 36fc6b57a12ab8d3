"""Deliveries in `data/inbox`, and their scores in `data/scores/inbox`.

A delivery is a file or a folder. Its scores lie in a folder of the same name, with a receipt that says what was read.
"""

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from flows.workspace.paths import Workspace
from mobility_core.errors import DataError, MobilityError
from mobility_core.files import atomic_write, read_json, write_json, write_text
from mobility_core.hashing import digest
from mobility_core.records.listing import list_files

Writer = Callable[[Path, Path], Any]  # scores the records at the first path into the file at the second

FORECAST = "forecast"  # the name of that output, without its ending
_CELLS = "cells"  # the folder in the inbox for cell tables that are newer than the model
_UNFINISHED_NAME = re.compile(r".*(\.(tmp|temp|part|partial|filepart|crdownload)|\._copying_)|_temporary", re.I)
_ALWAYS = ""  # as `Receipt.refused_under`: it equals no circumstances, so every run tries again


class DeliveryChangedError(Exception):
    """The delivery was written to while it was read."""


@dataclass(frozen=True)
class Receipt:
    contents: str  # the hash of what was read
    stamp: str | None = None  # the delivery's, once all its outputs were tried
    refused_under: str | None = None  # the circumstances in which an output was refused, if one was


@dataclass(frozen=True)
class Delivery:
    workspace: Workspace
    path: Path
    stamp: str  # a hash of its files' names, sizes and times
    label: str  # what Prefect calls it, since a file may be named after a user

    @property
    def scores(self) -> Path:
        return self.workspace.scores / "inbox" / self.path.name

    def read_receipt(self) -> Receipt | None:
        path = self.scores / "receipt.json"
        return Receipt(**read_json(path)) if path.is_file() else None

    def write_receipt(self, receipt: Receipt) -> None:
        write_json(self.scores / "receipt.json", asdict(receipt))

    def has_changed(self) -> bool:
        return delivery_at(self.workspace, self.path) != self


class Arrivals(NamedTuple):
    ready: list[Delivery]
    still_changing: int  # how many others must wait


def inbox_folder(workspace: Workspace) -> Path:
    """Made if it is not there."""
    (workspace.inbox / _CELLS).mkdir(parents=True, exist_ok=True)
    return workspace.inbox


def cell_tables(workspace: Workspace) -> list[Path]:
    """By name, so that a later one wins."""
    return _finished_entries(inbox_folder(workspace) / _CELLS)


def all_deliveries(workspace: Workspace) -> list[Delivery]:
    """Scored or not, but without those whose names say that they are unfinished."""
    return _deliveries_at(workspace, [path for path in _finished_entries(workspace.inbox) if path.name != _CELLS])


def files_passed_over(workspace: Workspace) -> list[Path]:
    """Those that no delivery reads, such as unfinished ones. Cell tables are not among them."""
    read = list_files([delivery.path for delivery in all_deliveries(workspace)])
    known = {path for file in read for path in (file.source, *file.companions) if isinstance(path, Path)}
    files = sorted(path for path in workspace.inbox.rglob("*") if path.is_file() and path.absolute() not in known)
    return [path for path in files if not path.is_relative_to(workspace.inbox / _CELLS)]


def is_unfinished(workspace: Workspace, path: Path) -> bool:
    """By its name, or that of a folder above it."""
    return any(map(_UNFINISHED_NAME.fullmatch, path.relative_to(workspace.inbox).parts))


def find_arrivals(workspace: Workspace, settle_seconds: float) -> Arrivals:
    """The deliveries to score. One is ready if neither it nor the circumstances change for `settle_seconds`."""
    circumstances = _circumstances(workspace)
    due = [delivery for delivery in all_deliveries(workspace) if _is_due(delivery, circumstances)]
    if due:
        time.sleep(settle_seconds)
    if _circumstances(workspace) != circumstances:
        return Arrivals(ready=[], still_changing=len(due))
    ready = [delivery for delivery in due if not delivery.has_changed()]
    ready.sort(key=lambda delivery: delivery.read_receipt() is not None)  # one that brought a run down goes last
    return Arrivals(ready, still_changing=len(due) - len(ready))


def deliver(delivery: Delivery, writers: Mapping[str, Writer]) -> dict[str, Any]:
    """Write the outputs that are not there yet, and return what their writers returned.

    Refusals are kept in `error.txt`, and raised. If the first output is refused, the others are not tried.
    """
    circumstances = _circumstances(delivery.workspace)
    receipt = _begin(delivery)
    outcomes = {}
    refusals: dict[str, MobilityError] = {}
    for position, (name, writer) in enumerate(writers.items()):
        if (delivery.scores / name).exists():
            continue
        try:
            outcomes[name] = _write_output(delivery, name, writer)
        except MobilityError as error:
            refusals[name] = error
            if position == 0:
                break

    receipt = replace(receipt, stamp=delivery.stamp)
    if not refusals:
        delivery.write_receipt(receipt)
        return outcomes
    message = "\n".join(f"No {name}: {error}" for name, error in refusals.items())
    write_text(delivery.scores / "error.txt", message + "\n")
    is_lasting = all(isinstance(error, DataError) for error in refusals.values())  # a model may be there next time
    delivery.write_receipt(replace(receipt, refused_under=circumstances if is_lasting else _ALWAYS))
    raise DataError(f"{_without_names(delivery, message)}\nSee error.txt in its folder in data/scores/inbox.")


def _begin(delivery: Delivery) -> Receipt:
    """Make the folder of scores ready, with a receipt that has no stamp yet."""
    receipt = Receipt(contents=digest(delivery.path))
    earlier = delivery.read_receipt()
    if earlier and earlier.contents != receipt.contents:
        _set_scores_aside(delivery)
    delivery.write_receipt(receipt)
    (delivery.scores / "error.txt").unlink(missing_ok=True)
    return receipt


def _write_output(delivery: Delivery, name: str, writer: Writer) -> Any:
    """If the delivery changed meanwhile, neither the output nor an error counts."""
    with atomic_write(delivery.scores / name) as draft:
        try:
            return writer(delivery.path, draft)
        finally:
            if delivery.has_changed():
                raise DeliveryChangedError from None


def _finished_entries(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("[!._~]*")) if not _UNFINISHED_NAME.fullmatch(path.name)]


def _deliveries_at(workspace: Workspace, paths: list[Path]) -> list[Delivery]:
    return [delivery for path in paths if (delivery := delivery_at(workspace, path))]


def delivery_at(workspace: Workspace, path: Path) -> Delivery | None:
    """None if it is gone, empty, or a folder with an unfinished file."""
    inside = sorted(path.rglob("*")) if path.is_dir() else [path]
    try:
        stats = {str(file.relative_to(path)): file.stat() for file in inside if file.is_file()}
    except FileNotFoundError:
        return None
    size = sum(stat.st_size for stat in stats.values())
    if not size or any(_UNFINISHED_NAME.fullmatch(each.name) for each in inside):
        return None
    stamp = digest(ascii([(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()]))
    written = datetime.fromtimestamp(max(stat.st_mtime for stat in stats.values()))
    return Delivery(workspace, path, stamp, label=f"{size:,} bytes of {written:%Y-%m-%d %H:%M:%S}")


def _circumstances(workspace: Workspace) -> str:
    """A hash of all that may turn a refusal into a score: the settings, the models and the cell tables."""
    table_stamps = [table.stamp for table in _deliveries_at(workspace, cell_tables(workspace))]
    return digest(workspace.params_file, workspace.registry_report, workspace.last_decision_file, *table_stamps)


def _is_due(delivery: Delivery, circumstances: str) -> bool:
    receipt = delivery.read_receipt()
    if receipt is None or receipt.stamp != delivery.stamp:
        return True
    return receipt.refused_under not in (None, circumstances)


def _set_scores_aside(delivery: Delivery) -> None:
    """Keep the scores of an earlier delivery of this name."""
    folder = delivery.workspace.scores / "replaced" / delivery.path.name
    folder.mkdir(parents=True, exist_ok=True)
    number = 1
    while (folder / str(number)).exists():
        number += 1
    delivery.scores.rename(folder / str(number))


def _without_names(delivery: Delivery, message: str) -> str:
    """A message for Prefect, without the names of the delivery's files."""
    path = delivery.path
    inside = list(path.rglob("*")) if path.is_dir() else []
    names = [str(each.relative_to(path.parent)) for each in (path, *inside)]
    for name in sorted(names, key=len, reverse=True):
        printable_name = name.encode(errors="replace").decode()
        message = message.replace(f"/{printable_name}", "/(delivery)")
    return message
