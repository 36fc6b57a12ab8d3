"""A discretized data set on disk: `locations.parquet`, `sequences/`, `within_steps/` and `dataset.json`."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mobility_core.arrays import Ints
from mobility_core.errors import DataError
from mobility_core.execution.shards import shard_files
from mobility_core.files import read_json
from mobility_core.records.countries import match_group
from mobility_core.records.settings import GroupCodes
from mobility_core.settings import Settings
from mobility_core.traces.clock import Clock
from mobility_core.traces.domain import Domain
from mobility_core.traces.early import EARLY_COLUMNS, EarlyViews
from mobility_core.traces.funnel import blame
from mobility_core.traces.settings import Pair, Translation
from mobility_core.traces.split import SPLITS, TEST, Splitter
from mobility_core.traces.traces import NOWHERE, Traces
from mobility_core.traces.within import WITHIN_COLUMNS, Within

SUMMARY_FILE = "dataset.json"
LOCATIONS_FILE = "locations.parquet"
SEQUENCES = "sequences"  # a table with a row for each step in which a user was seen
WITHIN_STEPS = "within_steps"  # a table with a row for each row of the sequences, in the same files and order


@dataclass(frozen=True)
class Dataset:
    """The folder that `discretize` wrote. Its parts are read when they are first asked for."""

    folder: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "folder", self.folder.absolute())  # a worker has another current folder

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The settings, the clock, the users of each group, the examples of each split and the funnel."""
        return dict(read_json(self.folder / SUMMARY_FILE))

    @cached_property
    def settings(self) -> Settings:
        """The settings that the data set was made with."""
        return Settings.parse(self.summary["settings"])

    @property
    def funnel(self) -> pd.DataFrame:
        """`rule, users, events`: what is left after each rule."""
        return pd.DataFrame(self.summary["funnel"])

    def require_examples(self) -> None:
        """Refuse data that cannot train, stop and test a model."""
        examples = self.summary["examples"]
        if not all(examples.values()):
            counts = ", ".join(f"{count:,} for {split}" for split, count in examples.items())
            remedy = blame(self.funnel, self.settings)
            if self.settings.split.by == "party" and any(examples.values()):
                remedy += " If most users are first seen at one place in one step, set split.by to user or time."
            raise DataError(f"Too few examples are left to train on: {counts}. Each split needs some. {remedy}")

    @cached_property
    def locations(self) -> pd.DataFrame:
        """`location, lat, lon, events, users, name`."""
        return pd.read_parquet(self.folder / LOCATIONS_FILE)

    @cached_property
    def domain(self) -> Domain:
        return Domain(
            lat=self.locations["lat"].to_numpy(),
            lon=self.locations["lon"].to_numpy(),
            groups=tuple(self.summary["groups"]),
            clock=Clock(**self.summary["clock"]),
            window=self.settings.window,
            min_users=max(self.settings.discretize.min_users, 1),
        )

    def match_pairs(self, typed: Iterable[Sequence[str]]) -> tuple[Pair, ...]:
        """Pairs of groups as the data spells them."""
        return match_pairs(typed, self.summary["groups"], self.settings.input.group_codes)

    @property
    def splitter(self) -> Splitter:
        return Splitter(self.settings.split, tuple(self.summary["cuts"]), self.summary.get("party_bounds"))

    @property
    def shards(self) -> list[Path]:
        return shard_files(self.folder / SEQUENCES)

    def sequences(self) -> pd.DataFrame:
        """`user, trip, time, location, group, split, party`, all in memory."""
        table = pd.concat(pd.read_parquet(shard) for shard in self.shards)
        return table.sort_values(["user", "time"], ignore_index=True)

    def training_traces(self, within: bool = True) -> Traces:
        """What a model may see: the steps for training and validation, and none for testing."""
        shards = (read_traces(shard, self.domain, within, early=within) for shard in self.shards)
        return Traces.join([traces.where(traces.split != TEST) for traces in shards])


def match_pairs(typed: Iterable[Sequence[str]], groups: Collection[str], codes: GroupCodes | None) -> tuple[Pair, ...]:
    """Pairs of the `groups`, where a user may have typed `nl`, `NLD` or `204` for `NL`."""
    pairs = [[match_group(group, groups, codes) for group in pair] for pair in typed]
    return Translation.parse({"pairs": pairs}, prefix="translation").pairs


def read_traces(shard: Path, domain: Domain, within: bool = True, early: bool = False) -> Traces:
    """One shard of sequences. With `within`, also how their steps ended, and with `early`, how they looked before."""
    table = pq.ParquetFile(shard, read_dictionary=["group", "split"]).read()
    traces = Traces.from_rows(
        user=table["user"].to_numpy(),
        trip=table["trip"].to_numpy(),
        group=_codes(table["group"], domain.groups),
        step=domain.clock.step(table["time"].cast(pa.int64()).to_numpy()),
        location=table["location"].to_numpy(),
        split=_codes(table["split"], SPLITS),
        within=_read_within(shard, domain) if within else None,
        party=table["party"].to_numpy() if "party" in table.column_names else None,  # release 0.1.0 stored none
    )
    return replace(traces, early=_read_early_views(shard, domain)) if early else traces


def _within_file(shard: Path) -> pq.ParquetFile:
    """The rows of `within_steps/` that go with a shard of `sequences/`."""
    return pq.ParquetFile(shard.parent.with_name(WITHIN_STEPS) / shard.name)


def _read_within(shard: Path, domain: Domain) -> Within:
    table = _within_file(shard).read(WITHIN_COLUMNS)
    return Within.compact({name: table[name].to_numpy() for name in WITHIN_COLUMNS}, domain.size)


def _read_early_views(shard: Path, domain: Domain) -> EarlyViews | None:
    """None for a data set that was made without them."""
    file = _within_file(shard)
    if not set(EARLY_COLUMNS) <= set(file.schema_arrow.names):
        return None
    table = file.read(EARLY_COLUMNS)
    return EarlyViews.compact({name: table[name].to_numpy() for name in EARLY_COLUMNS}, domain.size)


def _codes(labels: pa.ChunkedArray, known: tuple[str, ...]) -> Ints:
    """The index of each label in `known`, or NOWHERE."""
    encoded = labels.dictionary_encode().combine_chunks()  # so that each distinct label is looked up once
    code_of_label = pc.index_in(encoded.dictionary, value_set=pa.array(known, pa.string()))
    codes = code_of_label.take(encoded.indices)
    return np.asarray(codes.fill_null(NOWHERE), np.int32)
