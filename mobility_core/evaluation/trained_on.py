"""What a model of any age trained on, so that it is compared only on examples that are new to it.

A split by user or by time can be worked out again from a model's own settings. A party cannot: it follows from a user's
first event, which changes when older events are left out or erased. So who trained is written down, outside the bundle.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mobility_core.arrays import Bools, Ints
from mobility_core.files import atomic_write
from mobility_core.models.store import SavedModel
from mobility_core.traces.clock import Clock
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.split import TRAIN, VALIDATION

_NEVER = np.iinfo(np.int32).min  # the last step that was trained on, of a user who did not train
_ALWAYS = np.iinfo(np.int32).max


@dataclass(frozen=True)
class TrainedOn:
    """How far some models trained on the users who validate in a data set."""

    last_step: "pd.Series[int]"  # by user. One who is missing did not train

    @classmethod
    def of(cls, dataset: Dataset, models: Iterable[SavedModel], lists: Path | None = None) -> Self:
        """`lists` is the folder of `list_training_users`. Under a split by party, a user's companions count too."""
        checksum = dataset.summary["training_checksum"]
        of_other_data = [saved for saved in models if saved.info.get("training_checksum") != checksum]
        if not of_other_data:
            return cls(last_step=pd.Series(_NEVER, index=pd.Index([], dtype=np.int64)))
        users = _users_in(dataset, VALIDATION)
        user = users["user"].to_numpy()
        last_steps = [_last_step(saved, user, dataset.domain.clock, lists) for saved in of_other_data]
        users["last_step"] = np.max(last_steps, axis=0)
        if dataset.settings.split.by == "party":
            users["last_step"] = users.groupby("party")["last_step"].transform("max")
        return cls(users.set_index("user")["last_step"])

    def is_new(self, user: Ints, step: Ints) -> Bools:
        """(n,) whether no model trained on that step of that user, or on a later one."""
        last_step = self.last_step.reindex(user, fill_value=_NEVER).to_numpy()
        is_new: Bools = step > last_step
        return is_new


def list_training_users(dataset: Dataset, lists: Path) -> None:
    """Under a split by party, write each training `user` and the `time` of their last step into the folder `lists`."""
    file = list_file(lists, dataset.summary["training_checksum"])
    if dataset.settings.split.by != "party" or file.exists():
        return
    users = _users_in(dataset, TRAIN)
    table = pa.table({"user": users["user"], "time": dataset.domain.clock.start(users["step"].to_numpy())})
    with atomic_write(file) as draft:
        pq.write_table(table, draft)


def list_file(lists: Path, training_checksum: str) -> Path:
    return lists / f"{training_checksum}.parquet"


def _users_in(dataset: Dataset, split: int) -> pd.DataFrame:
    """`user, party, step` of the users who have a step in a split, with the last such step."""
    shards = []
    for shard in dataset.shards:
        traces = read_traces(shard, dataset.domain, within=False)
        traces = traces.where(traces.split == split)
        last_rows = traces.offsets[1:] - 1
        trips = pd.DataFrame({"user": traces.user, "party": traces.party, "step": traces.step[last_rows]})
        shards.append(trips.drop_duplicates("user", keep="last"))
    return pd.concat(shards, ignore_index=True)


def _last_step(saved: SavedModel, user: Ints, clock: Clock, lists: Path | None) -> Ints:
    """(users,) the last step of each that one model may have trained on."""
    splitter = saved.splitter
    if splitter.settings.by == "time":
        validation_start, _ = splitter.cuts
        return np.full(len(user), validation_start - 1)

    _, end_of_data = saved.info.get("steps", (_NEVER, _ALWAYS))  # format 1 does not tell
    if splitter.settings.by == "user":
        return np.where(splitter.draw(user) == TRAIN, end_of_data, _NEVER)

    file = list_file(lists, saved.info["training_checksum"]) if lists else None
    if file is None or not file.exists():  # as in another clone
        return np.full(len(user), end_of_data)
    listed = pq.read_table(file)
    microseconds = listed["time"].cast(pa.timestamp("us", "UTC")).cast(pa.int64()).to_numpy()
    last_step = pd.Series(clock.step(microseconds), index=listed["user"].to_numpy())
    return last_step.reindex(user, fill_value=_NEVER).to_numpy()
