"""Data sets and pairs written directly, with no records behind them."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from mobility_core.execution.shards import shard_name
from mobility_core.files import write_json
from mobility_core.models.base import Run
from mobility_core.models.paired import Corpus
from mobility_core.models.store import create
from mobility_core.traces.dataset import WITHIN_STEPS, Dataset
from mobility_core.traces.funnel import RULES
from mobility_core.traces.linking import link
from mobility_core.traces.pairs import Pairs
from mobility_core.traces.settings import Split, Translation
from mobility_core.traces.split import SPLITS, TEST, TRAIN, VALIDATION, Splitter
from mobility_core.traces.within import WITHIN_COLUMNS
from tests.toys import line

PAIR = ("NL", "DE")
FIRST_STEP = 473_688  # midnight of 15 January 2024, in UTC


def write_dataset(folder, trips, size, shards=1, split=None, cuts=(0, 0)):
    """A trip is (user, group, steps after FIRST_STEP, locations with None for a gap). Locations are as in `line`."""
    domain, cuts = line(size), [FIRST_STEP + cut for cut in cuts]
    split = {"by": "user"} | (split or {})
    rows = [
        (user, group, FIRST_STEP + first + step, location)
        for user, group, first, path in sorted(trips, key=lambda trip: trip[:3])
        for step, location in enumerate(path)
        if location is not None
    ]
    table = pd.DataFrame(rows, columns=["user", "group", "step", "location"]).assign(trip=0)
    user = table["user"].to_numpy()
    step = table.pop("step").to_numpy()
    table["time"] = domain.clock.start(step)
    table["split"] = np.array(SPLITS)[Splitter(Split.parse(split), cuts)(user, user, step)]
    within = pd.DataFrame(dict(zip(WITHIN_COLUMNS, (table["location"], table["location"], 50, 50, 1), strict=True)))
    for name, columns in (("sequences", table), (WITHIN_STEPS, within)):
        (folder / name).mkdir(parents=True)
        for shard in range(shards):
            columns[table["user"] % shards == shard].to_parquet(folder / name / shard_name(shard), index=False)
    places = {"location": range(size), "lat": domain.lat, "lon": domain.lon, "events": 100, "users": 100}
    names = [f"place {location}" for location in range(size)]
    pd.DataFrame(places).assign(name=names).to_parquet(folder / "locations.parquet")
    summary = {"settings": {"window": 2, "split": split}, "clock": asdict(domain.clock), "cuts": cuts}
    summary |= {"steps": [int(step.min()), int(step.max())], "examples": dict.fromkeys(SPLITS, 1)}
    summary["training_checksum"] = str(pd.util.hash_pandas_object(table[["user", "time", "split"]]).sum())
    summary["funnel"] = [{"rule": rule, "users": table["user"].nunique(), "events": len(table)} for rule in RULES]
    write_json(folder / "dataset.json", summary | {"groups": table.groupby("group")["user"].nunique().to_dict()})
    return Dataset(folder)


def linked(folder, trips, size, horizon, pairs=(PAIR,), **options):
    dataset = write_dataset(folder, trips, size, **options)
    return dataset, link(dataset, Translation(pairs=pairs, horizon=horizon), folder / "links")


def users_of(split):
    """Users whom the default settings put in that split."""
    users = np.arange(500)
    return users[Splitter(Split(), (0, 0)).draw(users) == split].tolist()


def with_every_split(trips):
    """The trips, and a later meeting of two other users in each split."""
    meetings = [
        (users_of(split)[-1 - number], group, 1000, [0] * 8)
        for split in (TRAIN, VALIDATION, TEST)
        for number, group in enumerate(PAIR)
    ]
    return [*trips, *meetings]


def wanderers(users, places=6, steps=10, seed=0):
    """Independent walkers round a ring: NL tends to stay, and DE to go on."""
    random, trips = np.random.default_rng(seed), []
    for user in range(users):
        moves = random.choice(3, steps, p=((0.5, 0.3, 0.2), (0.2, 0.7, 0.1))[user % 2])
        path = (random.integers(places) + np.cumsum(moves)) % places
        trips.append((user, PAIR[user % 2], int(random.integers(4)), path.tolist()))
    return trips


def pairs_of(source, target, random=None):
    source, target = np.array(source, np.int32), np.array(target, np.int32)
    number = np.arange(len(source))
    return Pairs((1, 0), *[number] * 4, 0 * number, source, target, np.array(random or target, np.int32))


def fitted(name, size, train, validation=None, settings=None):
    model = create(name, line(size), settings)
    model.fit(Corpus(train, validation or train, lambda: train.target), Run())
    return model


def translated(model, *windows):
    return model.translate(pairs_of(windows, windows).sources)[0].tolist()
