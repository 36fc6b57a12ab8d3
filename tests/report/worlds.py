"""Findings of small data sets, made with the library alone."""

import mobility_core
from mobility_core.api import Data
from mobility_core.evaluation.next_location import evaluate
from mobility_core.evaluation.translation import evaluate_translation
from mobility_core.records.reader import Snapshot, read_records
from mobility_core.report.findings import Findings, Results
from mobility_core.scoring.output import write_table
from mobility_core.settings import Settings
from mobility_core.traces.discretize import discretize
from mobility_core.traces.linking import link
from tests.toys import KEEP_ALL


def prepare(events, folder, shards=None, **changes):
    settings = Settings.parse(KEEP_ALL | {"input": {"timezone": "UTC"}, "window": 2} | changes)
    validation = read_records(
        [Snapshot("s", [events], [])], folder / "in", settings.input, settings.clean, shards=shards
    )
    dataset = discretize(folder / "in" / "events", folder, settings)
    return Data(folder, settings, validation, dataset, link(dataset, settings.translation, folder / "links"))


def findings(data, min_count, studies=None):
    """`gmm` is the champion of next location, and `cp` of each pair."""
    saved = {name: mobility_core.train(name, data).saved for name in ("stay", "gmm")}
    evaluations = {None: (evaluate(data.dataset, saved, min_count), "gmm")}
    for pair in data.settings.translation.pairs:
        saved = {name: mobility_core.train(name, data, pair).saved for name in ("marginal", "cp")}
        evaluations[pair] = evaluate_translation(data.dataset, data.links, pair, saved, min_count), "cp"
    tasks = []
    for pair, (evaluation, champion) in evaluations.items():
        slug, title = ("translation", " to ".join(pair)) if pair else ("next-location", "Next location")
        for name, table in evaluation.tables.items():
            write_table(table, data.folder / slug / f"{name}.csv")
        tasks.append(Results(slug, title, pair, evaluation.summary, data.folder / slug, {}, registry(champion)))
    horizon = data.settings.translation.horizon
    return Findings(data.dataset, data.validation.to_json(min_count), tasks, studies or {}, horizon, min_count)


def registry(champion, version=1, pinned=False, versions=None):
    held = {"model": champion, "version": version, "why": "Promoted."}
    return {"champion": held, "pinned": pinned, "versions": versions or {champion: 1}}
