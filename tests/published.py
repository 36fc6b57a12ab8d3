"""All that a workspace publishes, in `reports/` and in MLflow, taken apart into named values.

A number must be of a field that is listed here. So whoever publishes a new one has to say whether it counts people.
"""

import base64
import gzip
import html
import json
import re
import sqlite3
from contextlib import closing
from numbers import Real
from typing import Any, NamedTuple

import pandas as pd

PEOPLE = r"users|(overnight_|staying_)?visitors|nights|same_day_visits|visitors_at_start|partners|\d\d:00"
ROWS = (
    r"count|events|examples(_all_steps|\.(train|validation|test))?|rows(_read|_kept|_sampled)?|rejected\.\w+|swapped"
    r"|cells|conflicting_cells|locations|starts|withheld_starts|origins"
)
SHARES_AND_ERRORS = (
    r"(served_)?(accuracy|gain|mrr|error_km|calibration_error|next_place|stated_probability)\w*"
    r"|value|low|high|(nights_\w+_)?share|probability|(targets|paths)_seen_in_training|(busy_)?(model|as_now|as_yesterday)|busy_cells"
    r"|mix\.(outside_area|(location|group)\..+)"
)
TRAINING = r"(val_)?loss|val_accuracy\w*|learning_rate|seconds|round|batch_size|examples_per_second|fit_seconds"
KEYS_AND_POSITIONS = r"location|start|lat|lon|hour|hours|horizon|bin|top|stratum|steps|cuts"
VERSIONS = r"(bundle_)?format|version|damaged|(versions|aliases)\.[\w-]+|decision\.(number|before|after|follows)"
SETTINGS = (
    r"(settings|input|clean|visitors|discretize|split|training|translation|privacy|model|clock)\..+"
    r"|window|min_users|min_count|step_minutes|party_bounds"
)
NOT_PEOPLE = "|".join([ROWS, SHARES_AND_ERRORS, TRAINING, KEYS_AND_POSITIONS, VERSIONS, SETTINGS])

SETTINGS_FILES = (".yaml", ".lock", ".dvc", ".txt", ".py", "MLmodel")
PEOPLE_IN_WORDS = re.compile(r"(?<![\w.,-])(\d[\d,]*) (?:different )?(?:visitors|users)\b")


class Value(NamedTuple):
    source: str
    field: str  # a column, or the dotted keys that lead to a value
    value: Any

    def is_in(self, fields):
        return bool(re.search(rf"(^|\.)({fields})$", self.field))

    @property
    def is_number(self):
        return isinstance(self.value, Real) and not isinstance(self.value, bool) and not pd.isna(self.value)


def published_values(root):
    artifacts = [file for file in root.glob("mlflow/store/artifacts/**/*") if not _is_our_code(file)]
    for file in [*root.glob("reports/**/*"), *artifacts]:
        if file.is_file() and file.name != ".gitignore":
            source = str(file.relative_to(root))
            yield from (Value(source, field, value) for field, value in _read(file))
    (database,) = root.glob("mlflow/store/*.db")
    yield from (Value(database.name, field, value) for field, value in _read_mlflow(database))


def faults(values, min_count):
    """A line for each number that is not known to be harmless, and for each count of people that missed the gate."""
    least = 5 * round(min_count / 5)
    found = set()
    for each in values:
        if each.is_number and each.is_in(PEOPLE):
            if each.value % 5 or each.value < least:
                found.add(f"{each.source}: {each.field} is {each.value:g}")
        elif each.is_number and not each.is_in(NOT_PEOPLE):
            found.add(f"{each.source}: is {each.field} a count of people?")
    return sorted(found)


def text_values(source, text, min_count=16):
    """The text, and the counts of people that it gives in words. Naming the limit gives none."""
    yield Value(source, "text", text)
    for number in PEOPLE_IN_WORDS.findall(text):
        if number != str(min_count):
            yield Value(source, "visitors", int(number.replace(",", "")))


def _is_our_code(file):
    return "/artifacts/code/mobility_core/" in file.as_posix()


def _read(file):
    """Pairs of a field and a value."""
    if file.suffix == ".json":
        yield from _leaves(json.loads(file.read_text()))
    elif file.suffix == ".csv":
        yield from _cells(pd.read_csv(file))
    elif file.suffix == ".parquet":
        yield from _cells(pd.read_parquet(file))
    elif file.suffix in (".html", ".svg"):
        yield from _page(file.read_text())
    elif file.name.endswith(SETTINGS_FILES):
        yield "text", file.read_text()
    else:  # what a model has learned is the subject of the contract test with a planted user
        assert file.suffix == ".npz", f"What does {file} hold?"


def _leaves(value, field=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield "key", key
            yield from _leaves(inner, f"{field}.{key}".lstrip("."))
    elif isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, field)
    elif isinstance(value, str):
        yield from _words(value)
    else:
        yield field, value


def _cells(table):
    for column in table.columns:
        yield from ((column, value) for value in table[column].dropna().unique().tolist())


def _words(text):
    yield from ((each.field, each.value) for each in text_values("", text))


def _page(markup):
    """Its words, and the data of its interactive maps. The tables and figures in it are also files of their own."""
    for packed in re.findall(r'data-live="([^"]*)"', markup):
        data = json.loads(gzip.decompress(base64.b64decode(packed)))
        for view in data["views"] if data["kind"] == "onward" else data["groups"]:
            counts = [count for _, *of_place in view["rows"] for count in of_place] + view.get("sizes", [])
            yield from (("visitors", count) for count in set(counts) if count)
            yield from _words(f"{view.get('name')} {view.get('size')} visitors")
    markup = re.sub(r"(?s)<(script|style)\b.*?</\1>", "", markup)
    yield from _words(html.unescape(re.sub(r"<[^>]*>", "\n", markup)))


def _read_mlflow(database):
    with closing(sqlite3.connect(database)) as db:
        for key, value in db.execute("SELECT key, value FROM metrics"):
            yield key.removeprefix("training/"), value
        for table in ("params", "tags", "model_version_tags", "registered_model_tags"):
            for key, text in db.execute(f"SELECT key, value FROM {table}"):
                yield from _leaves(_parsed(text), key)
        for table in ("registered_models", "model_versions"):
            for (description,) in db.execute(f"SELECT description FROM {table}"):
                yield from _words(description or "")


def _parsed(text):
    """MLflow keeps parameters and tags as text, also where they are numbers or JSON. A hash may be all digits."""
    is_json = re.fullmatch(r"-?(0|[1-9]\d{0,8})(\.\d+)?|\{\".*\}|\[.*\]", text or "")
    return json.loads(text) if is_json else text
