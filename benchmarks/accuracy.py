"""The accuracy tables of the docs: every model with its default settings, on public data and on the demo."""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mobility_core.arrays import hash_integers
from mobility_core.evaluation.errors import calibration, calibration_error
from mobility_core.evaluation.next_location import evaluate, measure
from mobility_core.evaluation.translation import evaluate_translation
from mobility_core.evaluation.withheld import withheld_starts
from mobility_core.files import atomic_write, read_json, write_json
from mobility_core.forecast.backtest import backtest
from mobility_core.models.base import Run
from mobility_core.models.catalog import CATALOG
from mobility_core.models.paired import train_translator
from mobility_core.models.store import SavedModel, create, train_predictor
from mobility_core.records.reader import Snapshot, read_records
from mobility_core.records.simulator import write_simulation
from mobility_core.settings import Settings
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.discretize import discretize
from mobility_core.traces.linking import Links, link
from mobility_core.traces.split import TEST, TRAIN, VALIDATION
from mobility_core.traces.traces import Queries, Traces

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Source:
    events: str  # under the data folder
    cells: str | None
    settings: dict[str, Any]
    split: dict[str, str] = field(default_factory=dict)


VERONA = {
    "input": {
        "columns": {"user": "id_veronacard", "time": ["data_visita", "ora_visita"], "cell": "poi", "group": "profilo"},
        "cell_columns": {"cell": "id", "lat": "latitude", "lon": "longitude"},
    },
    "discretize": {"resolution_km": 0.05},
    "window": 2,
    "translation": {"pairs": [["vrcard-24-2019", "vrcard-48-2019"]], "horizon": 2},
}
CABS = {
    "input": {
        "columns": {"user": "cab", "time": "seen_at", "lat": "latitude", "lon": "longitude"},
        "timezone": "America/Los_Angeles",
    },
    "visitors": {"max_stay_days": None},
}
VIENNA = {
    "input": {
        "columns": {"user": "userID", "time": "dateTaken", "cell": "poiID"},
        "cell_columns": {"cell": "poiID", "lat": "lat", "lon": "long"},
        "timezone": "Europe/Vienna",
    },
    "discretize": {"resolution_km": 0.05},
    "window": 1,
}
SOURCES = {
    "verona": Source("verona/data_2023.csv", "verona/poi_it.csv", VERONA),
    "verona-later": Source("verona/data_2023.csv", "verona/poi_it.csv", VERONA, {"by": "time"}),
    "cabs": Source("sf-cabs/cabs.parquet", None, CABS),
    "vienna": Source("vienna/userVisits-Vien.csv", "vienna/POI-Vien.csv", VIENNA),
    "demo": Source("events", "cells.csv", {"translation": {"pairs": [["NL", "KR"], ["NL", "DE"]]}}),
}
ABLATIONS: dict[str, dict[str, Any]] = {
    "all inputs": {},
    **{
        f"without {part}": {"without": [part]}
        for part in ("lstm", "counts", "memory", "distance", "clock", "group", "within")
    },
    "context 64": {"context": 64},
}
SIZES: dict[str, dict[str, Any]] = {
    "one small network": {"members": 1, "units": 32, "weight_decay": 0.3},
    "default": {},
    "one large network": {"members": 1, "units": 128, "hidden": 64, "max_epochs": 25},
}


@dataclass(frozen=True)
class Case:
    """One data set and one split seed. What its folder already holds is not made again."""

    name: str
    seed: int
    data: Path
    work: Path
    quick: bool

    @property
    def folder(self) -> Path:
        return self.work / self.name / f"seed-{self.seed}"

    @property
    def settings(self) -> Settings:
        source = SOURCES[self.name]
        small = {
            "window": 3,
            "discretize": {"resolution_km": 10},
            "translation": {"pairs": [["NL", "DE"]], "horizon": 2},
        }
        small = small if self.quick and self.name == "demo" else {}
        return Settings.parse(source.settings | small | {"split": source.split | {"seed": self.seed}})

    @property
    def dataset(self) -> Dataset:
        def read(out: Path) -> None:
            source, raw = SOURCES[self.name], self.data
            if self.name == "demo":
                raw = _once(
                    self.work / "simulated", lambda out: write_simulation(out, 1500 if self.quick else 10_000, 0)
                )
            snapshot = Snapshot(self.name, [raw / source.events], [raw / source.cells] if source.cells else [])
            read_records([snapshot], out, self.settings.input, self.settings.clean)

        records = _once(self.work / self.name / "records", read)
        return Dataset(_once(self.folder / "data", lambda out: discretize(records / "events", out, self.settings)))

    @property
    def links(self) -> Links:
        return Links(_once(self.folder / "links", partial(link, self.dataset, self.settings.translation)))

    def model_settings(self, name: str) -> dict[str, Any]:
        return {"max_epochs": 0.5} if self.quick and CATALOG[name].network else {}

    def fitted(self, name: str, pair: tuple[str, str] | None = None) -> SavedModel:
        if pair and CATALOG[name].per_pair:
            train = partial(train_translator, name, self.dataset, self.links, pair, self.model_settings(name))
            return SavedModel(_once(self.folder / "-".join((name, *pair)), train))
        return SavedModel(
            _once(self.folder / name, partial(train_predictor, name, self.dataset, self.model_settings(name)))
        )


def _once(path: Path, make: Callable[[Path], Any]) -> Path:
    if not path.exists():
        with atomic_write(path) as draft:
            make(draft)
    return path


def next_location(case: Case) -> Rows:
    models = {name: case.fitted(name) for name, entry in CATALOG.items() if entry.predicts}
    metrics = ("examples", "accuracy", "accuracy_top3", "accuracy_moves", "calibration_error", "gain_low", "gain_high")
    result = evaluate(case.dataset, models, 0)
    bins = result.tables["calibration"].query("examples > 0").set_index("model")
    # What perfectly calibrated probabilities would show by chance: the mean absolute deviation of each bin's hits
    by_chance = np.sqrt(2 / np.pi * bins["confidence"] * (1 - bins["confidence"] / bins["examples"]))
    floor = by_chance.groupby("model").sum() / bins["examples"].groupby("model").sum()
    return [
        {"model": name} | {metric: figures[metric] for metric in metrics} | {"calibration_floor": floor[name]}
        for name, figures in result.summary.items()
    ]


def twins(case: Case) -> Rows:
    """The test examples whose whole trip so far, step for step, is also a training user's; and how often that user's
    next location is the answer."""
    dataset = case.dataset
    traces = Traces.join([read_traces(shard, dataset.domain) for shard in dataset.shards])

    def so_far(split: int) -> list[tuple[bytes, int]]:
        last = traces.examples(dataset.domain.window, split)
        trips = (slice(start, row + 1) for start, row in zip(traces.offsets[traces.trip(last)], last, strict=True))
        return [(traces.step[r].tobytes() + traces.location[r].tobytes(), traces.location[r.stop]) for r in trips]

    known, test = dict(so_far(TRAIN)), so_far(TEST)
    copied = [known[trip] == answer for trip, answer in test if trip in known]
    return [{"model": "twin", "with_twin": len(copied) / len(test), "twin_right": np.mean(copied) if copied else None}]


def parties(case: Case) -> Rows:
    """Fits to the earlier days that stop on held-out users of those days, scored on them and on the last days."""
    dataset, rows = case.dataset, []
    traces = Traces.join([read_traces(shard, dataset.domain) for shard in dataset.shards])
    traces = traces.where(traces.split != VALIDATION)
    held_out = np.repeat(hash_integers(traces.user) % 6 == 0, traces.lengths) & (traces.split == TRAIN)
    traces = replace(traces, split=np.where(held_out, VALIDATION, traces.split))
    for label, settings in SIZES.items():
        model, row = create("journey", dataset.domain, settings | case.model_settings("journey")), {"model": label}
        model.fit(traces.where(traces.split != TEST), Run(label))
        for name, split in (("users", VALIDATION), ("later", TEST)):
            last = traces.examples(dataset.domain.window, split)
            hits, confidence = measure(
                model, Queries.of(traces, last), traces.location[last + 1], dataset.domain.points
            )
            row |= {
                f"{name}_examples": len(last),
                name: hits["accuracy"].mean(),
                f"{name}_top3": hits["accuracy_top3"].mean(),
            }
            row[f"{name}_calibration"] = calibration_error(calibration(label, confidence, hits["accuracy"]))
        rows.append(row)
    return rows


def translation(case: Case) -> Rows:
    rows = []
    for pair in case.settings.translation.pairs:
        models = {name: case.fitted(name, pair) for name, entry in CATALOG.items() if entry.translates}
        summary = evaluate_translation(case.dataset, case.links, pair, models, 0).summary
        rows += [_translated(pair, name, summary[name]) for name in models]
    return rows


def withheld(case: Case) -> Rows:
    rows, settings = [], {name: case.model_settings(name) for name in CATALOG}
    for pair in case.settings.translation.pairs[:1]:
        result = withheld_starts(case.dataset, case.links, pair, settings, case.folder, 0)
        rows += [_translated(pair, row["model"], row) for row in result["rows"]]
    return rows


def _translated(pair: tuple[str, str], name: str, figures: dict[str, Any]) -> dict[str, Any]:
    metrics = ("examples", "accuracy", "accuracy_1h", "accuracy_any_time", "accuracy_random_partner")
    return {"model": f"{' to '.join(pair)}: {name}"} | {metric: figures[metric] for metric in metrics}


def crowds(case: Case) -> Rows:
    result = backtest(case.dataset, case.model_settings("journey"), case.folder, case.settings.privacy.min_count)
    return [
        {"model": f"{row['horizon']} ahead", "origins": result["origins"], "journey": row["model"]}
        | {name: row[name] for name in ("as_now", "as_yesterday", "gain")}
        for row in result["rows"]
    ]


def ablation(case: Case) -> Rows:
    """On validation users, after one epoch."""
    domain, traces, rows = case.dataset.domain, case.dataset.training_traces(), []
    last = traces.examples(domain.window, VALIDATION)
    for label, changes in ABLATIONS.items():
        if domain.groups or label != "without group":
            model, run = create("journey", domain, {"max_epochs": 0.1 if case.quick else 1} | changes), Run(label)
            model.fit(traces, run)
            hits = measure(model, Queries.of(traces, last), traces.location[last + 1], domain.points)[0]
            row = {"model": label, "examples": len(last), "loss": min(row["val_loss"] for row in run.history)}
            rows.append(row | {metric: hits[metric].mean() for metric in ("accuracy", "accuracy_top3")})
    return rows


# Each table: how to make its rows, its data sets, and whether it is a mean over the seeds
TABLES: dict[str, tuple[Callable[[Case], Rows], tuple[str, ...], bool]] = {
    "next_location": (next_location, tuple(SOURCES), True),
    "twins": (twins, tuple(SOURCES), True),
    "parties": (parties, ("verona-later",), False),
    "translation": (translation, ("verona", "demo"), True),
    "withheld": (withheld, ("verona", "demo"), False),
    "crowds": (crowds, ("verona", "cabs", "demo"), False),
    "ablation": (ablation, ("cabs", "demo"), False),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, nargs="?", help="a folder of verona/, sf-cabs/ and vienna/; else the demo only"
    )
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--sets", nargs="+", choices=SOURCES, default=list(SOURCES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--work", type=Path, help="keep fits and results here, and reuse those that it holds")
    parser.add_argument("--quick", action="store_true", help="one seed, a small demo and barely trained networks")
    arguments = parser.parse_args()
    sets = [name for name in arguments.sets if arguments.data or name == "demo"]

    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).absolute() / ("quick" if arguments.quick else "full")
        for title in arguments.tables:
            make, suited, repeated = TABLES[title]
            rows = []
            for name in (name for name in sets if name in suited):
                by_user = repeated and not arguments.quick and not SOURCES[name].split
                for seed in range(arguments.seeds if by_user else 1):
                    case = Case(name, seed, arguments.data, work, arguments.quick)
                    if not (file := case.folder / f"{title}.json").exists():
                        write_json(file, make(case))
                    rows += [{"data": name} | row for row in read_json(file)]
            if rows:
                groups = pd.DataFrame(rows).set_index(["data", "model"]).astype(float).groupby(level=[0, 1], sort=False)
                table = groups.mean().assign(seeds=groups.size())
                print(f"\n{title}\n{table.to_string(float_format='{:.4g}'.format)}", flush=True)


if __name__ == "__main__":
    main()
