"""Deliveries in `data/inbox`, and their scores in `data/scores/inbox`.

A delivery is a file or a folder. Its scores lie in a folder of the same name, with a receipt that says what was read.
"""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from flows.workspace.paths import Workspace
from mobility_core.errors import DataError, MobilityError
from mobility_core.files import atomic_write, read_json, write_json
from mobility_core.hashing import digest

Writer = Callable[[Path, Path], Any]
"""Scores the records at the first path into the file at the second."""

CELLS = "cells"  # the folder in the inbox for cell tables that are newer than the model
_UNFINISHED = re.compile(r".*(\.(tmp|temp|part|partial|filepart|crdownload)|\._copying_)|_temporary", re.IGNORECASE)


class ChangedError(Exception):
    """The delivery was written to while it was read."""


@dataclass(frozen=True)
class Delivery:
    workspace: Workspace
    path: Path
    stamp: str
    label: str
    """What Prefect calls it. A file may be named after a user."""

    @property
    def scores(self) -> Path:
        return self.workspace.scores / "inbox" / self.path.name

    @property
    def receipt(self) -> dict[str, Any]:
        path = self.scores / "receipt.json"
        return dict(read_json(path)) if path.is_file() else {}


def folder(workspace: Workspace) -> Path:
    """Made if it is not there."""
    (workspace.data / "inbox" / CELLS).mkdir(parents=True, exist_ok=True)
    return workspace.data / "inbox"


def cell_tables(workspace: Workspace) -> list[Path]:
    """By name, so that a later one wins."""
    return list(_entries(folder(workspace) / CELLS))


def arrivals(workspace: Workspace, settle_seconds: float) -> tuple[list[Delivery], int]:
    """The deliveries to score, and the number of those that changed within `settle_seconds` and must wait."""
    inbox, circumstances = folder(workspace), _circumstances(workspace)
    seen = (_look(workspace, path) for path in _entries(inbox) if path.name != CELLS)
    due = [each for each in seen if each and _is_due(each, circumstances)]
    if due:
        time.sleep(settle_seconds)
    still = circumstances == _circumstances(workspace)
    ready = [each for each in due if still and each == _look(workspace, each.path)]
    ready.sort(key=lambda each: bool(each.receipt))  # one that brought an earlier run down goes last
    return ready, len(due) - len(ready)


def deliver(delivery: Delivery, writers: Mapping[str, Writer]) -> dict[str, Any]:
    """Write the outputs that are not there yet, and return what their writers returned.

    A refusal is kept in `error.txt`, and raised. If the first output is refused, the others are not tried.
    """
    scores, circumstances = delivery.scores, _circumstances(delivery.workspace)
    receipt = {"contents": digest(delivery.path)}
    if delivery.receipt.get("contents") not in (None, receipt["contents"]):
        _set_aside(delivery)
    write_json(scores / "receipt.json", receipt)
    (scores / "error.txt").unlink(missing_ok=True)
    outcomes, refusals, lasting = {}, [], True
    for at, (name, write) in enumerate(writers.items()):
        try:
            if not (scores / name).exists():
                with atomic_write(scores / name) as draft:
                    try:
                        outcomes[name] = write(delivery.path, draft)
                    finally:
                        if _look(delivery.workspace, delivery.path) != delivery:
                            raise ChangedError from None
        except MobilityError as error:
            refusals.append(f"No {name}: {error}")
            lasting &= isinstance(error, DataError)  # a model or a server may be there next time
            if at == 0:
                break
    if refusals:
        with atomic_write(scores / "error.txt") as draft:
            draft.write_text("\n".join(refusals) + "\n", encoding="utf-8", errors="replace")
        receipt["refused_under"] = circumstances if lasting else ""
    write_json(scores / "receipt.json", receipt | {"stamp": delivery.stamp})
    if refusals:
        raise DataError(
            _nameless(delivery, "\n".join(refusals)) + "\nSee error.txt in its folder in data/scores/inbox."
        )
    return outcomes


def _entries(parent: Path) -> Iterator[Path]:
    return (path for path in sorted(parent.glob("[!._~]*")) if not _UNFINISHED.fullmatch(path.name))


def _look(workspace: Workspace, path: Path) -> Delivery | None:
    """None if it is gone, empty, or a folder with an unfinished file."""
    inside = sorted(path.rglob("*")) if path.is_dir() else [path]
    try:
        files = {str(file.relative_to(path)): file.stat() for file in inside if file.is_file()}
    except FileNotFoundError:
        return None
    size = sum(file.st_size for file in files.values())
    if not size or any(_UNFINISHED.fullmatch(each.name) for each in inside):
        return None
    stamp = digest(ascii([(name, file.st_size, file.st_mtime_ns) for name, file in files.items()]))
    written = datetime.fromtimestamp(max(file.st_mtime for file in files.values()))
    return Delivery(workspace, path, stamp, f"{size:,} bytes of {written:%Y-%m-%d %H:%M:%S}")


def _circumstances(workspace: Workspace) -> str:
    """Stands for all that may turn a refusal into a score: the settings, the models and the cell tables."""
    tables = (_look(workspace, path) for path in cell_tables(workspace))
    stamps = (table.stamp for table in tables if table)
    return digest(workspace.root / "params.yaml", workspace.reports / "registry.json", *stamps)


def _is_due(delivery: Delivery, circumstances: str) -> bool:
    receipt = delivery.receipt
    return bool(receipt.get("stamp") != delivery.stamp or receipt.get("refused_under", circumstances) != circumstances)


def _set_aside(delivery: Delivery) -> None:
    """Keep the scores of an earlier delivery of this name."""
    places = (delivery.workspace.scores / "replaced" / delivery.path.name / str(number) for number in count(1))
    place = next(place for place in places if not place.exists())
    place.parent.mkdir(parents=True, exist_ok=True)
    delivery.scores.rename(place)


def _nameless(delivery: Delivery, message: str) -> str:
    path = delivery.path
    names = (str(each.relative_to(path.parent)) for each in (path, *(path.rglob("*") if path.is_dir() else ())))
    for name in sorted(names, key=len, reverse=True):
        message = message.replace(f"/{name.encode(errors='replace').decode()}", "/(delivery)")
    return message
