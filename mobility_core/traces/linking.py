"""Linking: each window of one group gets a window of another that starts at the same location and step.

Windows that start together lie in different shards, since shards hold users. So linking takes three rounds of tasks:

1. Each shard sends its windows to buckets, by their start.
2. Each bucket matches its windows, and sends the pairs to the shard of the source's user.
3. Each shard writes its pairs.
"""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mobility_core.arrays import Array, Ints, hash_rows
from mobility_core.errors import DataError
from mobility_core.execution.shards import map_shards, shard_name
from mobility_core.files import atomic_write, scratch_folder, write_json
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.domain import Domain
from mobility_core.traces.exchange import FileSlice, Partition, partitions, send, structured_array
from mobility_core.traces.links import SUMMARY_FILE, Links
from mobility_core.traces.matching import MatchKeys, match_windows, radius_of_gyration_mm
from mobility_core.traces.pairs import PAIR_COLUMNS, Pairs
from mobility_core.traces.settings import Pair, Translation
from mobility_core.traces.slug import pair_slug
from mobility_core.traces.split import SPLITS
from mobility_core.traces.traces import Traces

_LISTED_GROUPS = 30  # the most groups that an error message names


class _SentWindows(NamedTuple):
    """What one shard sent to the buckets."""

    slices: list[FileSlice]  # one for each bucket
    counts: dict[str, int]  # its windows, by group


class _BucketedWindows(NamedTuple):
    """The windows of all shards, ready to be matched."""

    buckets: list[Partition]  # as many as there are shards
    counts: Counter[str]  # the windows, by group


def link(dataset: Dataset, translation: Translation, out: Path) -> Links:
    """Link the windows of every pair of groups, within each split, into the folder `out`."""
    pairs = dataset.match_pairs(translation.pairs)
    groups = sorted({group for pair in pairs for group in pair})
    _require_groups(dataset, groups)
    with atomic_write(out.absolute()) as draft:
        draft.mkdir()
        with scratch_folder("work", draft) as work:
            windows = _bucket_windows(dataset, groups, translation.horizon, work)
            rows = [_link_pair(dataset, pair, translation.horizon, windows, work, draft) for pair in pairs]
        write_json(draft / SUMMARY_FILE, {"horizon": translation.horizon, "pairs": rows})
    return Links(out.absolute())


def window_ends(traces: Traces, groups: list[int], horizon: int) -> Ints:
    """The last row of each of the groups' gap-free windows of 1 + `horizon` steps that lies wholly in one split."""
    in_groups = np.repeat(np.isin(traces.group, groups), traces.lengths)
    last = np.flatnonzero(in_groups & (traces.run_length > horizon))
    in_one_split = traces.split[last] == traces.split[last - horizon]
    ends: Ints = last[in_one_split]
    return ends


def _bucket_windows(dataset: Dataset, groups: list[str], horizon: int, work: Path) -> _BucketedWindows:
    """The first round, which serves all the pairs of groups."""
    shards = dataset.shards if groups else []
    send_windows = partial(
        _send_windows, domain=dataset.domain, groups=groups, horizon=horizon, buckets=len(shards), work=work
    )
    sent = list(map_shards(send_windows, shards))
    counts: Counter[str] = Counter()
    for shard in sent:
        counts.update(shard.counts)
    return _BucketedWindows(buckets=partitions(shard.slices for shard in sent), counts=counts)


def _link_pair(
    dataset: Dataset, pair: Pair, horizon: int, windows: _BucketedWindows, work: Path, out: Path
) -> dict[str, Any]:
    """The second and third rounds for one pair of groups. Returns the pair's row of the summary."""
    source, target = pair
    groups = (dataset.domain.groups.index(source), dataset.domain.groups.index(target))
    match_bucket = partial(_match_bucket, groups=groups, shards=len(dataset.shards), work=work)
    shards = partitions(map_shards(match_bucket, windows.buckets))

    folder = out / pair_slug(pair)
    folder.mkdir()
    counts_by_shard = list(map_shards(partial(_write_pairs, groups=groups, folder=folder), shards))
    linked = dict(zip(SPLITS, np.sum(counts_by_shard, axis=0).tolist(), strict=True))
    needed = [linked["test"]] if dataset.summary.get("test_only") else linked.values()
    if not all(needed):
        raise _too_few_pairs(dataset, pair, horizon, windows.counts, linked)
    window_counts = [windows.counts[source], windows.counts[target]]
    return {"from": source, "to": target, "groups": groups, "windows": window_counts, "linked": linked}


def _send_windows(
    shard: Path, *, domain: Domain, groups: list[str], horizon: int, buckets: int, work: Path
) -> _SentWindows:
    """Send the groups' windows in one shard to the buckets of their starts."""
    traces = read_traces(shard, domain, within=False)
    codes = {group: domain.groups.index(group) for group in groups}
    last = window_ends(traces, list(codes.values()), horizon)
    first = last - horizon
    trip = traces.trip(last)
    locations = traces.windows(last, 1 + horizon).astype(np.int32)
    windows = structured_array(
        len(last),
        user=traces.user[trip],
        party=traces.party[trip],
        group=traces.group[trip],
        start=traces.location[first],
        step=traces.step[first],
        split=traces.split[first],
        radius_mm=radius_of_gyration_mm(domain.points, locations),
        locations=locations,
    )
    bucket = hash_rows(np.column_stack([windows["start"], windows["step"]])) % buckets
    counts = np.bincount(windows["group"], minlength=len(domain.groups))
    return _SentWindows(
        slices=send(windows, bucket, buckets, work / f"windows-{shard.stem}.npy"),
        counts={group: int(counts[code]) for group, code in codes.items()},
    )


def _match_bucket(bucket: Partition, *, groups: tuple[int, int], shards: int, work: Path) -> list[FileSlice]:
    """Match the windows of one bucket, and send the pairs to the shards of their users."""
    from_group, to_group = groups
    windows = np.concatenate([part[np.isin(part["group"], groups)] for part in bucket.read()])
    meeting = _meetings(windows)
    sources = np.flatnonzero(windows["group"] == from_group)
    targets = np.flatnonzero(windows["group"] == to_group)

    # The order of the targets and the draws follow from users and steps, so the number of shards changes nothing.
    targets = targets[np.argsort(windows["user"][targets], kind="stable")]
    draws = hash_rows(np.column_stack([windows["user"][sources], windows["step"][sources]]))
    matches = match_windows(
        sources=MatchKeys(meeting[sources], windows["radius_mm"][sources]),
        targets=MatchKeys(meeting[targets], windows["radius_mm"][targets]),
        draws=draws,
    )

    matched = windows[sources[matches.source]]
    closest = targets[matches.closest]
    pairs = structured_array(
        len(matched),
        user=matched["user"],
        party=matched["party"],
        partner=windows["user"][closest],
        step=matched["step"],
        split=matched["split"],
        source=matched["locations"],
        target=windows["locations"][closest],
        random=windows["locations"][targets[matches.random]],
    )
    return send(pairs, pairs["user"] % shards, shards, work / f"pairs-{from_group}-{to_group}-{bucket.number}.npy")


def _meetings(windows: Array) -> Ints:
    """A number for each window, which is the same for those that share their first step, location and split."""
    locations = int(windows["start"].max(initial=0)) + 1
    start = windows["step"].astype(np.int64) * locations + windows["start"]
    _, meeting = np.unique(start * len(SPLITS) + windows["split"], return_inverse=True)
    return meeting


def _write_pairs(shard: Partition, *, groups: tuple[int, int], folder: Path) -> Ints:
    """Write the pairs of one shard in order of user and step. Returns their number in each split."""
    records = np.concatenate(list(shard.read()))
    records = records[np.lexsort((records["step"], records["user"]))]
    pairs = Pairs(groups, **{name: np.ascontiguousarray(records[name]) for name in PAIR_COLUMNS})
    with atomic_write(folder / shard_name(shard.number)) as draft:
        pairs.write(draft)
    return np.bincount(pairs.split, minlength=len(SPLITS))


def _require_groups(dataset: Dataset, groups: list[str]) -> None:
    missing = ", ".join(repr(group) for group in groups if group not in dataset.domain.groups)
    if missing:
        raise DataError(f"translation.pairs names {missing}, which no visitor has, or too few. {_list_groups(dataset)}")


def _too_few_pairs(
    dataset: Dataset, pair: Pair, horizon: int, windows: Counter[str], linked: dict[str, int]
) -> DataError:
    source, target = pair
    problem = "meet too seldom" if any(linked.values()) else "never meet"
    pairs_by_split = ", ".join(f"{count:,} pairs for {split}" for split, count in linked.items())
    return DataError(
        f"{source} and {target} {problem} to translate between. "
        f"{source} has {windows[source]:,} windows of {horizon + 1} steps with no gap, and {target} has "
        f"{windows[target]:,}. Those that start at the same location and step, in the same split, give "
        f"{pairs_by_split}, and each split needs some. "
        "Lower translation.horizon, raise discretize.resolution_km or discretize.step_minutes, add data, or take the "
        f"pair out of translation.pairs. {_list_groups(dataset)}"
    )


def _list_groups(dataset: Dataset) -> str:
    """A sentence that names the groups that the data has."""
    users = dataset.summary["groups"]
    if not users:
        return "The data has no group of privacy.min_count users or more. Name the column in input.columns.group."
    largest = sorted(users, key=users.get, reverse=True)[:_LISTED_GROUPS]
    unlisted = len(users) - len(largest)
    more = f", and {unlisted:,} more" if unlisted else ""
    return f"The groups, largest first, are: {', '.join(largest)}{more}."
