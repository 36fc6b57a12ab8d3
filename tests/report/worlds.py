"""The report's inputs for small data sets, made with the library alone."""

import mobility_core
from mobility_core.api import Data
from mobility_core.evaluation.next_location import evaluate
from mobility_core.evaluation.translation import evaluate_translation
from mobility_core.models.catalog import CATALOG
from mobility_core.records.reader import Snapshot, read_records
from mobility_core.report.details import read_details, write_details
from mobility_core.report.inputs import ReportInputs, TaskResults
from mobility_core.settings import Settings
from mobility_core.traces.discretize import discretize
from mobility_core.traces.linking import link
from tests.toys import KEEP_ALL


def prepare(events, folder, shards=None, **changes):
    """The data set keeps every label, so that the report's own limit is what a test tries."""
    small_world = {"input": {"timezone": "UTC"}, "window": 2, "split": {"by": "user"}, "privacy": {"min_count": 0}}
    settings = Settings.parse(KEEP_ALL | small_world | changes)
    validation = read_records(
        [Snapshot("s", [events], [])], folder / "in", settings.input, settings.clean, shards=shards
    )
    dataset = discretize(folder / "in" / "events", folder, settings)
    return Data(folder, settings, validation, dataset, link(dataset, settings.translation, folder / "links"))


def report_inputs(data, min_count, studies=None):
    """`gmm` is the champion of next location, and `cp` of each pair."""

    def results(slug, title, pair, evaluation, champion):
        write_details(evaluation.tables, data.folder / slug)
        tables = read_details(data.folder / slug)
        return task_results(
            slug=slug, title=title, pair=pair, summary=evaluation.summary, tables=tables, registry=registry(champion)
        )

    saved = {name: mobility_core.train(name, data).saved for name in ("stay", "gmm")}
    next_location = results("next-location", "Next location", None, evaluate(data.dataset, saved, min_count), "gmm")
    translations = []
    for pair in data.settings.translation.pairs:
        saved = {name: mobility_core.train(name, data, pair).saved for name in ("marginal", "cp")}
        evaluation = evaluate_translation(data.dataset, data.links, pair, saved, min_count)
        translations.append(results("translation", " to ".join(pair), pair, evaluation, "cp"))
    return ReportInputs(
        dataset=data.dataset,
        validation=data.validation.to_json(min_count),
        next_location=next_location,
        translations=translations,
        studies=studies or {},
        horizon=data.settings.translation.horizon,
        min_count=min_count,
    )


def inputs_without_results(dataset=None, validation=None, min_count=16):
    return ReportInputs(
        dataset=dataset,
        validation=validation,
        next_location=None,
        translations=[],
        studies={},
        horizon=2,
        min_count=min_count,
    )


def task_results(**fields):
    defaults = {
        "slug": "next-location",
        "title": "",
        "pair": None,
        "tables": {},
        "histories": {},
        "entries": CATALOG,
        "registry": {},
    }
    return TaskResults(**defaults | fields)


def registry(champion, version=1, pinned=False, versions=None, **others):
    """The last of `versions` is the challenger."""
    versions = versions or {champion: 1}
    return {
        "champion": {"model": champion, "version": version, "why": f"Version {version} serves."},
        "pinned": pinned,
        "challenger": list(versions)[-1],
        "versions": versions,
        "decisions": dict.fromkeys(versions, "Not promoted."),
        "experiment": None,
        "damaged": [],
        "changes": ["Registered a version."],
    } | others
