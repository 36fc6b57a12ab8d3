"""Linking: each window of one group gets a window of another that starts at the same location and step.

Windows go from the shards of their users to buckets of their starts, are linked there by sorting, and go back to the
shard of the source's user. Only counts pass through the driver.
"""

import tempfile
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from mobility_core.arrays import Array, Ints, hash_integers, hash_rows
from mobility_core.errors import DataError, SettingsError
from mobility_core.execution.shards import map_shards, shard_files, shard_name
from mobility_core.files import atomic_write, read_json, write_json
from mobility_core.places import geometry
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.domain import Domain
from mobility_core.traces.pairs import Pairs
from mobility_core.traces.settings import Translation
from mobility_core.traces.slug import pair_slug
from mobility_core.traces.split import SPLITS
from mobility_core.traces.traces import Traces

Pair = tuple[str, str]
Piece = tuple[Path, int, int]  # a file of records, and a range of them

_RADIUS_BITS = 34  # a radius in millimetres is under 2**33, so no gap within a meeting is as wide as one between two
_LISTED_GROUPS = 30


@dataclass(frozen=True)
class Links:
    """A folder of `links.json` and, for each pair of groups, shards of `Pairs` by the source's user."""

    folder: Path

    @cached_property
    def summary(self) -> dict[str, Any]:
        return dict(read_json(self.folder / "links.json"))

    @property
    def horizon(self) -> int:
        return int(self.summary["horizon"])

    @property
    def pairs(self) -> list[Pair]:
        return list(self.counts)

    @property
    def counts(self) -> dict[Pair, dict[str, int]]:
        """The linked windows of each pair of groups, by split."""
        return {(row["from"], row["to"]): row["linked"] for row in self.summary["pairs"]}

    def shards(self, pair: Pair) -> list[Path]:
        if pair not in self.counts:
            raise SettingsError(f"{pair[0]} was not linked to {pair[1]}. Add the pair to translation.pairs.")
        return shard_files(self.folder.absolute() / pair_slug(pair))

    def read(self, pair: Pair, split: int | None = None, shard: Path | None = None) -> Pairs:
        """The pairs of one split or of all, in one of `shards` or in all."""
        files = [shard] if shard else self.shards(pair)
        return Pairs.read(files, tuple(self.summary["pairs"][self.pairs.index(pair)]["groups"]), split)


def link(dataset: Dataset, translation: Translation, out: Path) -> Links:
    """Link the windows of every pair of groups, within each split, into the folder `out`."""
    domain, horizon, shards = dataset.domain, translation.horizon, dataset.shards
    named = sorted({group for pair in translation.pairs for group in pair})
    if missing := [repr(group) for group in named if group not in domain.groups]:
        raise DataError(f"translation.pairs names {', '.join(missing)}, which no visitor has. {_groups_there(dataset)}")
    rows = []
    with atomic_write(out.absolute()) as draft:
        draft.mkdir()
        with tempfile.TemporaryDirectory(prefix=".work-", dir=draft) as folder:
            work, wanted = Path(folder), [domain.groups.index(group) for group in named]
            extract = partial(_extract, work, domain, wanted, horizon, len(shards))
            extracted = list(map_shards(extract, shards if named else []))
            buckets = list(enumerate(zip(*(pieces for pieces, _ in extracted), strict=True)))
            windows = dict(zip(named, np.atleast_1d(sum(counts for _, counts in extracted)).tolist(), strict=False))
            for pair in translation.pairs:
                groups = (domain.groups.index(pair[0]), domain.groups.index(pair[1]))
                matched = map_shards(partial(_link_bucket, work, groups, len(shards)), buckets)
                (draft / pair_slug(pair)).mkdir()
                write = partial(_write_shard, draft / pair_slug(pair), groups)
                counts = np.sum(list(map_shards(write, list(enumerate(zip(*matched, strict=True))))), axis=0)
                linked = dict(zip(SPLITS, counts.tolist(), strict=True))
                if not counts.all():
                    raise _too_few(dataset, pair, horizon, windows, linked)
                row = {"from": pair[0], "to": pair[1], "groups": groups, "windows": [windows[group] for group in pair]}
                rows.append(row | {"linked": linked})
        write_json(draft / "links.json", {"horizon": horizon, "pairs": rows})
    return Links(out.absolute())


def window_ends(traces: Traces, groups: list[int], horizon: int) -> Ints:
    """The last row of each of the groups' gap-free windows of 1 + `horizon` steps that lies wholly in one split."""
    last = np.flatnonzero((traces.run_length > horizon) & np.repeat(np.isin(traces.group, groups), traces.lengths))
    ends: Ints = last[traces.split[last] == traces.split[last - horizon]]
    return ends


def _extract(
    work: Path, domain: Domain, groups: list[int], horizon: int, buckets: int, shard: Path
) -> tuple[list[Piece], Ints]:
    """Deal a shard's windows into buckets. Also counts those of each group."""
    traces = read_traces(shard, domain, within=False)
    last = window_ends(traces, groups, horizon)
    trip, paths = traces.trip(last), traces.windows(last, 1 + horizon).astype(np.int32)
    # In millimetres, so that rounding errors do not break ties
    radius = np.rint(1e6 * geometry.radius_of_gyration_km(domain.points, paths)).astype(np.int64)
    step, group = traces.step[last - horizon], traces.group[trip]
    windows = _records(
        user=traces.user[trip], group=group, step=step, split=traces.split[last], radius=radius, path=paths
    )
    bucket = hash_rows(np.column_stack([paths[:, 0], step])) % buckets
    pieces = _deal(windows, bucket, buckets, work / f"windows-{shard.stem}.npy")
    return pieces, np.bincount(group, minlength=len(domain.groups))[groups]


def _link_bucket(
    work: Path, groups: tuple[int, int], shards: int, bucket: tuple[int, tuple[Piece, ...]]
) -> list[Piece]:
    """Link the windows of a bucket, and deal the pairs to the shards of their users."""
    windows = _collect(bucket[1], groups)
    start = (windows["step"].astype(np.int64) << 32) + windows["path"][:, 0] * len(SPLITS) + windows["split"]
    key = (np.unique(start, return_inverse=True)[1] << _RADIUS_BITS) + windows["radius"]
    sources, targets = (np.flatnonzero(windows["group"] == group) for group in groups)
    targets = targets[np.lexsort((windows["user"][targets], key[targets]))]
    sources = sources[np.argsort(key[sources])]
    sources = sources[np.isin(key[sources] >> _RADIUS_BITS, key[targets] >> _RADIUS_BITS)]

    own = windows[sources]
    closest, anyone = _partners(key[sources], key[targets], hash_rows(np.column_stack([own["user"], own["step"]])))
    pairs = _records(
        user=own["user"],
        partner=windows["user"][targets[closest]],
        step=own["step"],
        split=own["split"],
        source=own["path"],
        target=windows["path"][targets[closest]],
        random=windows["path"][targets[anyone]],
    )
    return _deal(pairs, pairs["user"] % shards, shards, work / f"pairs-{groups[0]}-{groups[1]}-{bucket[0]}.npy")


def _partners(keys: Ints, targets: Ints, luck: Array) -> tuple[Ints, Ints]:
    """Two indices into the sorted `targets` for each key: the closest, and any of the same meeting.

    A key is the number of a meeting, then a radius. The hash `luck` draws, also among equally close targets.
    """

    def draw(low: Ints, high: Ints, luck: Array) -> Ints:
        first, stop = np.searchsorted(targets, low), np.searchsorted(targets, high, side="right")
        return first + (luck % (stop - first).astype(np.uint64)).astype(np.int64)

    after = np.searchsorted(targets, keys)
    beside = targets[np.clip([after - 1, after], 0, len(targets) - 1)]
    gap = np.abs(beside - keys).min(axis=0)
    meeting = keys >> _RADIUS_BITS << _RADIUS_BITS
    return draw(keys - gap, keys + gap, luck), draw(meeting, meeting + 2**_RADIUS_BITS - 1, hash_integers(luck))


def _write_shard(folder: Path, groups: tuple[int, int], shard: tuple[int, tuple[Piece, ...]]) -> Ints:
    """Returns the pairs of each split."""
    records = _collect(shard[1])
    records = records[np.lexsort((records["step"], records["user"]))]
    pairs = Pairs(groups, **{name: np.ascontiguousarray(records[name]) for name in records.dtype.names or ()})
    with atomic_write(folder / shard_name(shard[0])) as draft:
        pairs.write(draft)
    return np.bincount(pairs.split, minlength=len(SPLITS))


def _records(**columns: Array) -> Array:
    records = np.empty(len(columns["user"]), [(name, array.dtype, array.shape[1:]) for name, array in columns.items()])
    for name, array in columns.items():
        records[name] = array
    return records


def _deal(records: Array, destination: Array, destinations: int, file: Path) -> list[Piece]:
    """Write the records in order of destination. Returns each destination's piece of the file."""
    order = np.argsort(destination, kind="stable")
    with atomic_write(file) as draft:
        np.save(draft, records[order])
    edges = np.searchsorted(destination[order], np.arange(destinations + 1)).tolist()
    return [(file, edges[number], edges[number + 1]) for number in range(destinations)]


def _collect(pieces: tuple[Piece, ...], groups: tuple[int, int] | None = None) -> Array:
    """The records of the pieces, or only those of the groups."""
    found = (np.load(file, mmap_mode="r")[start:stop] for file, start, stop in pieces)
    return np.concatenate([part[np.isin(part["group"], groups)] if groups else np.array(part) for part in found])


def _too_few(dataset: Dataset, pair: Pair, horizon: int, windows: dict[str, int], linked: dict[str, int]) -> DataError:
    source, target = pair
    return DataError(
        f"{source} and {target} {'meet too seldom' if any(linked.values()) else 'never meet'} to translate between. "
        f"{source} has {windows[source]:,} windows of {horizon + 1} steps with no gap, and {target} has "
        f"{windows[target]:,}. Those that start at the same location and step, in the same split, give "
        f"{', '.join(f'{count:,} pairs for {split}' for split, count in linked.items())}, and each split needs some. "
        "Lower translation.horizon, raise discretize.resolution_km or discretize.step_minutes, add data, or take the "
        f"pair out of translation.pairs. {_groups_there(dataset)}"
    )


def _groups_there(dataset: Dataset) -> str:
    users = dataset.summary["groups"]
    if not users:
        return "The data has no groups: name their column in input.columns.group."
    largest = sorted(users, key=users.get, reverse=True)[:_LISTED_GROUPS]
    more = f", and {len(users) - len(largest):,} more" if len(users) > len(largest) else ""
    return f"The groups, largest first, are: {', '.join(largest)}{more}."
