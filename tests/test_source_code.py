"""A fingerprint changes with the code that may run, and with nothing else."""

import shutil

import pytest

from mobility_core.records import parse_cache
from mobility_core.source_code import SourceTree
from mobility_core.source_code.fingerprints import INSTALLED

PACKAGE = {
    "__init__.py": "",
    "main.py": '''
"""Starts here."""
from math import floor as rounded

from shop import tools
from shop.shapes import Square, Plugin


def run(size: int) -> int:
    from shop.lazy import late

    Plugin()
    return Square(size).area() + tools.double(rounded(size)) + late() + getattr(Square(1), "by_string")()


def never():
    return "main.never"
''',
    "tools.py": """
import sys

FACTOR = 2  # twice
UNUSED = 3
LOW, HIGH = 10, 20
sys.setrecursionlimit(1000)


def double(value):
    return FACTOR * value + LOW + len("rates.csv")


def triple(value):
    return UNUSED * value + len("other.csv")
""",
    "lazy.py": "def late():\n    return 'lazy.late'\n",
    "shapes.py": """
import json
from abc import ABC


class Shape(ABC):
    def area(self):
        return self.side() ** 2

    def perimeter(self):
        return "Shape.perimeter"


class Square(Shape):
    def __init__(self, size):
        self.size = "Square.init"

    def side(self):
        return "Square.side"

    def by_string(self):
        return "Square.by_string"


class Circle(Shape):
    def side(self):
        return "Circle.side"


class Encoder(json.JSONEncoder):
    pass


class Plugin(Encoder):
    def default(self, value):
        return "Plugin.default"
""",
    "rates.csv": "rate",
    "other.csv": "other",
}


def fingerprint(folder, old="", new="", start="shop.main.run", leave_out=()):
    """Of the package with one text replaced."""
    (folder / "shop").mkdir(exist_ok=True)
    assert any(old in text for text in PACKAGE.values())
    for name, text in PACKAGE.items():
        (folder / "shop" / name).write_text(text.replace(old, new))
    return SourceTree(folder, ["shop"]).fingerprint([start], leave_out)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("FACTOR = 2", "FACTOR = 2.0"),
        ("10, 20", "11, 20"),
        ("FACTOR * value", "FACTOR + value"),
        ("floor as", "ceil as"),
        ("(1000)", "(2000)"),
        ("lazy.late", "changed"),
        ("** 2", "** 3"),
        ("Square.init", "changed"),
        ("Square.side", "changed"),
        ("Square.by_string", "changed"),
        ("Plugin.default", "changed"),
        ('    def side(self):\n        return "Square', '    def area(self):\n        return "Square'),
    ],
)
def test_a_change_to_code_that_runs_changes_it(tmp_path, old, new):
    assert fingerprint(tmp_path, old, new) != fingerprint(tmp_path)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# twice", "# two times"),
        ("Starts here.", "Begins here."),
        ("def double(value):", 'def double(\n    value,\n):\n    """Twice the value."""\n'),
        ("size: int) -> int", "size: float) -> float"),
        ("UNUSED = 3", "UNUSED = 4"),
        ("main.never", "changed"),
        ("Shape.perimeter", "changed"),
        ("Circle.side", "changed"),
        ("import json", "import json, re"),
    ],
)
def test_any_other_change_leaves_it(tmp_path, old, new):
    assert fingerprint(tmp_path, old, new) == fingerprint(tmp_path)


@pytest.mark.parametrize(("file", "counts"), [("rates.csv", True), ("other.csv", False)])
def test_a_data_file_counts_if_code_that_runs_names_it(tmp_path, file, counts):
    before = fingerprint(tmp_path)
    (tmp_path / "shop" / file).write_text("changed")
    after = SourceTree(tmp_path, ["shop"]).fingerprint(["shop.main.run"])
    assert (after != before) == counts


@pytest.mark.parametrize("start", ["shop", "shop.shapes"])
def test_a_package_or_a_module_stands_for_all_that_is_in_it(tmp_path, start):
    assert fingerprint(tmp_path, "Shape.perimeter", "changed", start) != fingerprint(tmp_path, start=start)


def test_a_definition_can_be_left_out(tmp_path):
    left_out = {"leave_out": ["shop.tools.FACTOR"]}
    assert fingerprint(tmp_path, "FACTOR = 2", "FACTOR = 5", **left_out) == fingerprint(tmp_path, **left_out)


def test_a_name_that_is_not_there_is_refused(tmp_path):
    with pytest.raises(LookupError, match=r"no shop\.main\.gone"):
        fingerprint(tmp_path, start="shop.main.gone")


def test_a_parsed_file_depends_on_the_code_that_reads_its_rows(tmp_path, monkeypatch):
    library = shutil.copytree(INSTALLED / "mobility_core", tmp_path / "mobility_core")

    def version():
        tree = SourceTree(tmp_path, ["mobility_core"])
        monkeypatch.setattr(parse_cache, "fingerprint", lambda *names: tree.fingerprint(names))
        return parse_cache.code_version()

    before = version()
    rows = library / "records" / "event_rows.py"
    rows.write_text(rows.read_text().replace('"malformed_row"', '"broken_row"'))
    assert version() != before
