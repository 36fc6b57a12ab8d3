"""The accuracy tables of the docs: every model with its default settings, on public data and on the demo."""

import argparse
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mobility_core.evaluation.errors import calibration, calibration_error
from mobility_core.evaluation.example_scores import measure
from mobility_core.evaluation.next_location import evaluate
from mobility_core.evaluation.result import served_figures
from mobility_core.evaluation.translation import evaluate_translation
from mobility_core.evaluation.withheld import withheld_starts
from mobility_core.files import atomic_write, read_json, write_json
from mobility_core.forecast.backtest import backtest
from mobility_core.models.base import Predictor, Run
from mobility_core.models.catalog import CATALOG
from mobility_core.models.journey.features.declaration import INPUT_GROUPS
from mobility_core.models.paired import train_translator
from mobility_core.models.store import SavedModel, create, train_predictor
from mobility_core.records.reader import Snapshot, read_records
from mobility_core.records.simulator import write_simulation
from mobility_core.settings import Settings
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.discretize import discretize
from mobility_core.traces.linking import link
from mobility_core.traces.links import Links
from mobility_core.traces.settings import Pair
from mobility_core.traces.split import TEST, TRAIN, VALIDATION
from mobility_core.traces.traces import Queries, Traces

Row = dict[str, Any]  # a `model`, which labels the row, and its figures

DEMO = "demo"
DEMO_USERS = 10_000
MIN_COUNT = 0  # the data is public or simulated, so no figure is withheld

# With --quick
QUICK_DEMO_USERS = 1500
QUICK_DEMO_SETTINGS = {
    "window": 3,
    "discretize": {"resolution_km": 10},
    "translation": {"pairs": [["NL", "DE"]], "horizon": 2},
}
QUICK_EPOCHS = 0.5
QUICK_ABLATION_EPOCHS = 0.1


@dataclass(frozen=True)
class DataSource:
    """A data set's files, under the data folder, and its settings."""

    events: str
    cells: str | None
    settings: dict[str, Any]
    split_by: str = "party"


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
DEMO_SETTINGS = {"translation": {"pairs": [["NL", "KR"], ["NL", "DE"]]}}
SOURCES = {
    "verona": DataSource(events="verona/data_2023.csv", cells="verona/poi_it.csv", settings=VERONA),
    "verona-later": DataSource(
        events="verona/data_2023.csv", cells="verona/poi_it.csv", settings=VERONA, split_by="time"
    ),
    "verona-by-user": DataSource(
        events="verona/data_2023.csv", cells="verona/poi_it.csv", settings=VERONA, split_by="user"
    ),
    "cabs": DataSource(events="sf-cabs/cabs.parquet", cells=None, settings=CABS),
    "vienna": DataSource(events="vienna/userVisits-Vien.csv", cells="vienna/POI-Vien.csv", settings=VIENNA),
    DEMO: DataSource(events="events", cells="cells.csv", settings=DEMO_SETTINGS),
}

# Settings of `journey`, by the label of their row
ABLATIONS: dict[str, dict[str, Any]] = {
    "all inputs": {},
    **{f"without {group}": {"without": [group]} for group in INPUT_GROUPS},
    "context 64": {"context": 64},
}

NEXT_LOCATION_METRICS = (
    "examples_all_steps",
    "accuracy_all_steps",
    "accuracy_all_steps_top3",
    "gain_all_steps_low",
    "gain_all_steps_high",
    "accuracy_validation",
    "examples",
    "accuracy",
    "accuracy_top3",
    "accuracy_moves",
    "calibration_error",
    "gain_low",
    "gain_high",
    "next_place",
    "next_place_top3",
)
HISTORY_METRIC = "accuracy_history_"
TRANSLATION_METRICS = ("examples", "accuracy", "accuracy_1h", "accuracy_any_time", "accuracy_random_partner")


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
        settings = source.settings | {"split": {"by": source.split_by, "seed": self.seed}}
        if self.quick and self.name == DEMO:
            settings |= QUICK_DEMO_SETTINGS
        return Settings.parse(settings)

    @property
    def records(self) -> Path:
        return _make_once(self.work / self.name / "records", self._read_records)

    @property
    def dataset(self) -> Dataset:
        records = self.records
        folder = _make_once(self.folder / "data", lambda out: discretize(records / "events", out, self.settings))
        return Dataset(folder)

    @property
    def links(self) -> Links:
        return Links(_make_once(self.folder / "links", partial(link, self.dataset, self.settings.translation)))

    def all_traces(self) -> Traces:
        """The traces of every split, the test steps included."""
        dataset = self.dataset
        return Traces.join([read_traces(shard, dataset.domain, early=True) for shard in dataset.shards])

    def model_settings(self, name: str) -> dict[str, Any]:
        return {"max_epochs": QUICK_EPOCHS} if self.quick and CATALOG[name].network else {}

    def fitted(self, name: str, pair: Pair | None = None) -> SavedModel:
        settings = self.model_settings(name)
        if pair and CATALOG[name].per_pair:
            source, target = pair
            folder = self.folder / f"{name}-{source}-{target}"
            train = partial(train_translator, name, self.dataset, self.links, pair, settings)
        else:
            folder = self.folder / name
            train = partial(train_predictor, name, self.dataset, settings)
        return SavedModel(_make_once(folder, train))

    def _read_records(self, out: Path) -> None:
        source = SOURCES[self.name]
        folder = self._simulation() if self.name == DEMO else self.data
        cells = [folder / source.cells] if source.cells else []
        snapshot = Snapshot(self.name, [folder / source.events], cells)
        read_records([snapshot], out, self.settings.input, self.settings.clean)

    def _simulation(self) -> Path:
        users = QUICK_DEMO_USERS if self.quick else DEMO_USERS
        return _make_once(self.work / "simulated", partial(write_simulation, users=users, seed=0))


def _make_once(path: Path, make: Callable[[Path], Any]) -> Path:
    """Have `make` write the path, unless it exists already."""
    if not path.exists():
        with atomic_write(path) as draft:
            make(draft)
    return path


def _pick(figures: Mapping[str, Any], names: Sequence[str]) -> Row:
    return {name: figures[name] for name in names}


def next_location(case: Case) -> list[Row]:
    """Every model that predicts, on the test examples."""
    models = {name: case.fitted(name) for name, entry in CATALOG.items() if entry.predicts}
    result = evaluate(case.dataset, models, MIN_COUNT)
    floor = calibration_floor(result.tables["calibration"])
    rows = []
    for name, figures in result.summary.items():
        by_history = [metric for metric in figures if metric.startswith(HISTORY_METRIC)]
        served = served_figures(figures)["accuracy_all_steps"]
        row = _pick(figures, [*NEXT_LOCATION_METRICS, *by_history])
        rows.append({"model": name, **row, "served_all_steps": served, "calibration_floor": floor[name]})
    return rows


def calibration_floor(bins: pd.DataFrame) -> pd.Series:
    """By model, the calibration error that perfectly calibrated probabilities would show by chance."""
    bins = bins.query("examples > 0").set_index("model")
    probability = bins["probability"]
    variance_of_hits = bins["examples"] * probability * (1 - probability)
    mean_absolute_deviation = np.sqrt(2 / np.pi * variance_of_hits)  # as of a normal distribution
    return mean_absolute_deviation.groupby("model").sum() / bins["examples"].groupby("model").sum()


def twins(case: Case) -> list[Row]:
    """How many test examples have a twin, and how often the twin's next location is the answer.

    A twin is a training user whose whole trip so far is the same, step for step.
    """
    traces = case.all_traces()
    window = case.dataset.domain.window
    twin_answers = dict(_trips_and_answers(traces, window, TRAIN))
    test = _trips_and_answers(traces, window, TEST)
    twin_is_right = [twin_answers[trip] == answer for trip, answer in test if trip in twin_answers]
    twin_right = np.mean(twin_is_right) if twin_is_right else None
    return [{"model": "twin", "with_twin": len(twin_is_right) / len(test), "twin_right": twin_right}]


def _trips_and_answers(traces: Traces, window: int, split: int) -> list[tuple[bytes, int]]:
    """For each example of a split, the steps and locations of its trip so far, and the next location."""
    last_rows = traces.examples(window, split)
    first_rows = traces.offsets[traces.trip(last_rows)]
    examples = []
    for first, last in zip(first_rows, last_rows, strict=True):
        so_far = slice(first, last + 1)
        trip = traces.step[so_far].tobytes() + traces.location[so_far].tobytes()
        examples.append((trip, traces.location[last + 1]))
    return examples


def _next_step_figures(model: Predictor[Any], traces: Traces, split: int) -> Row:
    last = traces.examples(model.domain.window, split)
    scores = measure(model, Queries.of(traces, last), traces.location[last + 1], model.domain.points)
    bins = calibration("journey", scores["stated_probability"], scores["accuracy"], traces.user[traces.trip(last)])
    return {
        "examples": len(last),
        "accuracy": scores["accuracy"].mean(),
        "accuracy_top3": scores["accuracy_top3"].mean(),
        "calibration_error": calibration_error(bins),
    }


def translation(case: Case) -> list[Row]:
    """Every model that translates, on the test pairs of each pair of groups."""
    rows = []
    for pair in case.settings.translation.pairs:
        models = {name: case.fitted(name, pair) for name, entry in CATALOG.items() if entry.translates}
        summary = evaluate_translation(case.dataset, case.links, pair, models, MIN_COUNT).summary
        rows += [_translation_row(pair, name, summary[name]) for name in models]
    return rows


def withheld(case: Case) -> list[Row]:
    """Translation from start locations that were withheld in training, for the first pair of groups."""
    pair = case.settings.translation.pairs[0]
    settings = {name: case.model_settings(name) for name in CATALOG}
    result = withheld_starts(case.dataset, case.links, pair, settings, case.folder, MIN_COUNT)
    return [_translation_row(pair, row["model"], row) for row in result["rows"]]


def _translation_row(pair: Pair, name: str, figures: Mapping[str, Any]) -> Row:
    source, target = pair
    return {"model": f"{source} to {target}: {name}", **_pick(figures, TRANSLATION_METRICS)}


def crowds(case: Case) -> list[Row]:
    """The error of the crowd forecast at each horizon, beside those of two naive forecasts."""
    result = backtest(case.dataset, case.model_settings("journey"), case.folder, case.settings.privacy.min_count)
    return [
        {
            "model": f"{row['horizon']} ahead",
            "origins": result["origins"],
            "journey": row["model"],
            **_pick(row, ("as_now", "as_yesterday", "gain")),
        }
        for row in result["rows"]
    ]


def ablation(case: Case) -> list[Row]:
    """`journey` without each of its input groups, on validation users after one epoch."""
    domain = case.dataset.domain
    traces = case.dataset.training_traces()
    epochs = QUICK_ABLATION_EPOCHS if case.quick else 1
    rows = []
    for label, settings in ABLATIONS.items():
        if label == "without group" and not domain.groups:
            continue
        model = create("journey", domain, {"max_epochs": epochs} | settings)
        run = Run(label)
        model.fit(traces, run)
        figures = _next_step_figures(model, traces, VALIDATION)
        rows.append(
            {
                "model": label,
                "examples": figures["examples"],
                "loss": min(validated["val_loss"] for validated in run.history),
                **_pick(figures, ("accuracy", "accuracy_top3")),
            }
        )
    return rows


class AccuracyTable(NamedTuple):
    make_rows: Callable[[Case], list[Row]]
    sets: tuple[str, ...]  # the data sets that it suits
    averages_seeds: bool


TABLES = {
    "next_location": AccuracyTable(
        next_location, sets=("verona", "verona-later", "cabs", "vienna", DEMO), averages_seeds=True
    ),
    "twins": AccuracyTable(twins, sets=tuple(SOURCES), averages_seeds=True),
    "translation": AccuracyTable(translation, sets=("verona", DEMO), averages_seeds=True),
    "withheld": AccuracyTable(withheld, sets=("verona", DEMO), averages_seeds=False),
    "crowds": AccuracyTable(crowds, sets=("verona", "cabs", DEMO), averages_seeds=False),
    "ablation": AccuracyTable(ablation, sets=("cabs", DEMO), averages_seeds=False),
}


def _cases(table: AccuracyTable, arguments: argparse.Namespace, work: Path) -> list[Case]:
    """The data sets and seeds of a table."""
    cases = []
    for name in arguments.sets:
        is_available = name == DEMO or arguments.data is not None
        if not is_available or name not in table.sets:
            continue
        seed_matters = SOURCES[name].split_by != "time"
        seeds = arguments.seeds if table.averages_seeds and seed_matters and not arguments.quick else 1
        for seed in range(seeds):
            cases.append(Case(name=name, seed=seed, data=arguments.data, work=work, quick=arguments.quick))
    return cases


def _rows(title: str, case: Case) -> list[Row]:
    """A table's rows for one case, from the work folder if they are there."""
    file = case.folder / f"{title}.json"
    if not file.exists():
        write_json(file, TABLES[title].make_rows(case))
    return [{"data": case.name} | row for row in read_json(file)]


def print_means(title: str, rows: list[Row]) -> None:
    """Print the mean of each figure over the seeds."""
    figures = pd.DataFrame(rows).set_index(["data", "model"]).astype(float)
    by_model = figures.groupby(level=["data", "model"], sort=False)
    means = by_model.mean().assign(seeds=by_model.size())
    print(f"\n{title}\n{means.to_string(float_format='{:.4g}'.format)}", flush=True)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=Path, nargs="?", help="a folder of verona/, sf-cabs/ and vienna/; else the demo only"
    )
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--sets", nargs="+", choices=SOURCES, default=list(SOURCES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--work", type=Path, help="keep fits and results here, and reuse those that it holds")
    parser.add_argument("--quick", action="store_true", help="one seed, a small demo and barely trained networks")
    return parser.parse_args()


def main() -> None:
    arguments = _parse_arguments()
    with tempfile.TemporaryDirectory() as scratch:
        root = arguments.work or Path(scratch)
        work = root.absolute() / ("quick" if arguments.quick else "full")
        for title in arguments.tables:
            rows = []
            for case in _cases(TABLES[title], arguments, work):
                rows += _rows(title, case)
            if rows:
                print_means(title, rows)


if __name__ == "__main__":
    main()
