"""A user's own model, from a file, a package, a script or a notebook."""

import shutil
import sys
from textwrap import dedent
from types import ModuleType

import numpy as np
import pytest

import mobility_core as mc
from mobility_core import SettingsError, plugin
from mobility_core.evaluation.translation import evaluate_translation
from mobility_core.evaluation.withheld import withheld_starts
from mobility_core.models.baselines import cp
from mobility_core.models.own.source import ClassSource
from mobility_core.models.paired import train_translator
from mobility_core.models.store import SavedModel, train_predictor
from mobility_core.plugin import Predictor, Queries
from mobility_core.traces.split import TEST
from tests.toys import KEEP_ALL, walkers
from tests.translation.worlds import PAIR, linked, wanderers
from tests.workspaces import run

MODELS = """
import numpy as np

from mobility_core.plugin import Predictor, Section, Translator


class AlwaysSettings(Section):
    location: int = 0


class Always(Predictor):
    Settings = AlwaysSettings
    servable = True

    def fit(self, traces, run):
        self.row = np.eye(self.domain.size, dtype=np.float32)[self.settings.location]

    def probabilities(self, queries):
        return np.tile(self.row, (len(queries), 1))

    def state(self):
        return {"row": self.row}

    def restore(self, state):
        self.row = state["row"]


class Backwards(Translator):
    def fit(self, corpus, run):
        pass

    def translate(self, sources):
        paths = sources.locations[:, :0:-1]
        return paths, np.ones(paths.shape, np.float32)
"""
SHIFTED = """
class Shifted(Always):
    def probabilities(self, queries):
        {}
        return np.roll(super().probabilities(queries), shift, axis=1)
"""


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    return linked(tmp_path_factory.mktemp("world"), wanderers(300), size=6, horizon=3)


@pytest.fixture(scope="module")
def data():
    return mc.prepare(walkers(60), window=2, split={"by": "user"}, **KEEP_ALL)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The user's current folder."""
    write(tmp_path / "home", {"mine.py": MODELS})
    monkeypatch.chdir(tmp_path / "home")
    return tmp_path / "home"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def fit(world, folder, path, **settings):
    dataset, _ = world
    return train_predictor("mine", dataset, {"class": path, **settings}, folder)


def answer(saved, world):
    dataset, _ = world
    queries = Queries.of(dataset.training_traces(), np.arange(1))
    return SavedModel(saved.folder).model.probabilities(queries).argmax()


def test_a_predictor_is_fitted_saved_and_asked(world, home, tmp_path):
    saved = fit(world, tmp_path / "model", "mine:Always", location=4)
    assert answer(saved, world) == 4
    assert (saved.entry.predicts, saved.entry.translates, saved.entry.network) == (True, False, False)


def test_a_translator_is_evaluated_and_studied(world, home, tmp_path):
    dataset, links = world
    block = {"class": "mine:Backwards"}
    saved = train_translator("backwards", dataset, links, PAIR, block, tmp_path / "backwards")
    pairs = links.read(PAIR, TEST)
    figures = evaluate_translation(dataset, links, PAIR, {"backwards": saved}, min_count=0).summary["backwards"]
    expected = (pairs.source[:, [3, 2, 1]] == pairs.target[:, 1:]).mean()
    assert figures["accuracy"] == pytest.approx(expected, abs=1e-6)

    blocks = {"backwards": block, "always": {"class": "mine:Always"}}
    study = withheld_starts(dataset, links, PAIR, blocks, tmp_path / "study", min_count=0)
    assert [row["model"] for row in study["rows"]] == ["backwards"]


@pytest.mark.parametrize(
    ("file", "statement", "helper"),
    [
        ("mine.py", "from helper import shift", "helper.py"),
        ("mine.py", "import tools.far; shift = tools.far.shift", "tools/far.py"),
        ("mine.py", "import tools.far as far; shift = far.shift", "tools/far.py"),
        ("mine.py", "from tools import far; shift = far.shift", "tools/far/__init__.py"),
        ("lab/mine.py", "from .helper import shift", "lab/helper.py"),
        ("lab/mine.py", "from . import shift", "lab/__init__.py"),
    ],
)
def test_each_version_keeps_its_code_and_both_run_in_one_process(world, home, tmp_path, file, statement, helper):
    path = file.removesuffix(".py").replace("/", ".") + ":Shifted"
    write(home, {file: MODELS + SHIFTED.format(statement), "unused.py": ""})
    versions = []
    for shift in (1, 2):
        write(home, {helper: f"shift = {shift}"})
        versions.append(fit(world, tmp_path / str(shift), path))
    shutil.rmtree(home)
    assert [answer(saved, world) for saved in versions] == [1, 2]
    assert len({saved.info["digest"] for saved in versions}) == 2
    code = tmp_path / "1" / "code"
    assert {each.relative_to(code).as_posix() for each in code.rglob("*.*")} == {file, helper}
    assert not {"mine", "helper", "tools", "lab"} & set(sys.modules)


def test_an_installed_package_is_copied_without_its_neighbours(world, home, tmp_path, monkeypatch):
    site = tmp_path / "site"
    files = {"lab/__init__.py": "", "lab/mine.py": MODELS + SHIFTED.format("from neighbour import shift")}
    write(site, files | {"neighbour.py": "shift = 3", "lab-1.dist-info/METADATA": ""})
    monkeypatch.syspath_prepend(site)
    saved = fit(world, tmp_path / "model", "lab.mine:Shifted")
    assert answer(saved, world) == 3
    assert set(saved.entry.source.files) == set(files)
    assert saved.entry.source.needed_packages == {"numpy", "neighbour"}
    del sys.modules["neighbour"]


def test_a_folder_with_a_packages_name_does_not_hide_the_package(home):
    write(home, {"numpy/notes.py": ""})
    assert set(ClassSource.find("mine:Always", home).files) == {"mine.py"}


def subclass(body, base="Always"):
    return f"class Bad({base}):\n    {body}"


@pytest.mark.parametrize(
    ("path", "code", "message"),
    [
        ("mine.py", "", "Write module:Class"),
        ("other:Always", "", "no file other.py in .*home, and no installed module other"),
        ("mine:Bad", "", "mine.py has no class Bad"),
        ("mine:Bad", "def (", r"mine.py is not valid Python in line 35"),
        ("mine:Bad", "import absent", "line 35 of .*mine.py. ModuleNotFoundError: No module named 'absent'"),
        ("mine:Bad", "Bad = 3", "is no class"),
        ("mine:Bad", "class Bad: pass", "not a model. Make it a subclass of Predictor"),
        ("mine:Bad", subclass("pass", "Predictor"), "lacks the method fit and the method probabilities"),
        ("mine:Backwards", "", "belongs under pair_models"),
        ("mobility_core.models.baselines.stay:Stay", "", "one of mobility-core's own"),
        ("mine:Bad", subclass("Settings = dict"), "Settings must be a subclass of Section"),
        ("mine:Bad", subclass("def __init__(self): pass"), r"Define it as __init__\(self, domain, settings\)"),
        ("mine:Bad", subclass("def fit(self, traces): pass"), r"Define it as fit\(self, traces, run\)"),
        ("mine:Bad", subclass("servable = 'no'"), "servable must be True or False"),
        ("mine:Bad", subclass("def state(self): return [self.row]"), "must return a dict"),
        ("mine:Bad", subclass("def state(self): return {'row': {1: 2}}"), "type dict under 'row'.*without pickle"),
        ("mine:Bad", subclass("def state(self): return {'row': np.array([None])}"), "array of object"),
        ("mine:Bad", subclass("def state(self): return {'file': self.row}"), "cannot have the key 'file'"),
        ("mine:Bad", subclass("def restore(self, state): pass"), "cannot answer once it is saved"),
        ("mine:Bad", subclass("def restore(self, s): self.row = s['row'][::-1]"), "answers otherwise once it is saved"),
        ("mine:Bad", subclass("def probabilities(self, q): return self.row"), r"shape \(7, 6\), but .* shape \(6,\)"),
        ("mine:Bad", subclass("def probabilities(self, q): return np.ones((7, 6)) / 6"), "float32.*float64"),
        ("mine:Bad", subclass("def probabilities(self, q): return np.ones((7, 6), 'f')"), "add up to one"),
        ("mine:Bad", subclass("def probabilities(self, q): return np.broadcast_to(self.row, (7, 6))"), "a new array"),
        ("mine:Bad", subclass("def translate(self, s): return s.locations", "Always, Translator"), "Translations: two"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_saved(world, home, tmp_path, path, code, message):
    write(home, {"mine.py": MODELS + code})
    with pytest.raises(SettingsError, match=message):
        fit(world, tmp_path / "model", path)
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("return np.tile(self.row * np.nan, (len(queries), 1))", "Each row of Shifted.probabilities .* no NaN"),
        ("raise KeyError(9)", r"Shifted.probabilities cannot answer: it fails in line \d+ of .*mine.py. KeyError"),
    ],
)
def test_a_fault_that_the_trial_misses_is_named_and_never_served(data, home, fault, message):
    statement = f"shift = 0\n        if len(queries) != 7: {fault}"
    write(home, {"mine.py": MODELS + SHIFTED.format(statement)})
    fitted = mc.train("mine:Shifted", data)
    with pytest.raises(SettingsError, match=message):
        mc.evaluate(fitted)
    with pytest.raises(SettingsError, match=message):
        mc.score(fitted, walkers(1))


def test_the_smallest_translator_needs_only_the_plugins_names():
    imported = [name for name, value in vars(cp).items() if getattr(value, "__module__", cp.__name__) != cp.__name__]
    assert {name for name in imported if not name.startswith("__")} <= set(plugin.__all__)


def test_an_unknown_setting_is_named(world, home, tmp_path):
    with pytest.raises(SettingsError, match=r"models\.mine\.place is not a setting.*location"):
        fit(world, tmp_path / "model", "mine:Always", place=3)


def test_a_model_does_not_serve_unless_it_says_so(data, home, tmp_path):
    write(home, {"mine.py": MODELS.replace("servable = True", "")})
    with pytest.raises(SettingsError, match="Always does not declare servable = True"):
        mc.train("mine:Always", data).save(tmp_path / "bundle")


def test_an_imported_class_is_trained_compared_and_scores_without_its_file(data, home, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(home)
    always = __import__("mine").Always
    fitted = mc.train(always, data, location=2)
    del sys.modules["mine"]
    assert list(mc.evaluate([fitted, mc.train("stay", data)]).index) == ["Always", "stay"]
    fitted.save(tmp_path / "bundle")
    (home / "mine.py").unlink()
    assert set(mc.score(mc.load(tmp_path / "bundle"), walkers(5), top=1)["location"].dropna()) == {2}


def test_what_is_no_class_of_a_module_is_refused(data):
    class Inner(Predictor):
        fit = probabilities = print

    with pytest.raises(SettingsError, match="defined inside a function"):
        mc.train(Inner, data)
    with pytest.raises(SettingsError, match="Give the class itself"):
        mc.train(Inner(None, None), data)


def test_a_script_is_not_run_again_and_only_what_its_class_uses_is_saved(world, home, tmp_path):
    dataset, _ = world
    script = MODELS + SHIFTED.format("shift = double(HALF)") + dedent(f"""
        from pathlib import Path
        from helper import double
        from mobility_core.models.store import train_predictor
        from mobility_core.traces.dataset import Dataset
        HALF = 1 + 1
        secret = "MARKED"
        print("The script runs.")
        train_predictor("mine", Dataset(Path({str(dataset.folder)!r})), {{"class": Shifted}}, Path("../model"))
    """)  # fmt: skip
    write(home, {"script.py": script, "helper.py": "def double(x): return 2 * x"})
    assert run(home, sys.executable, "script.py") == "The script runs.\n"
    shutil.rmtree(home)
    saved = SavedModel(tmp_path / "model")
    assert answer(saved, world) == 4
    assert not [word for word in (b"MARKED", b"Backwards") if word in saved.entry.source.files["__main__.py"]]


@pytest.fixture
def notebook(home, monkeypatch):
    """Runs cells as IPython does, and returns the notebook's variables."""
    main = ModuleType("__main__")
    main._ih = ["not ( valid"]
    monkeypatch.setitem(sys.modules, "__main__", main)

    def run_cells(*cells):
        for cell in cells:
            main._ih.append(cell)
            exec(cell, vars(main))
        return main

    return run_cells


def test_a_notebooks_latest_class_is_saved(world, notebook, tmp_path):
    earlier = notebook(MODELS, SHIFTED.format("shift = 1")).Shifted
    main = notebook("from math import *", "queries = object()", SHIFTED.format("shift = floor(pi)"))
    assert answer(fit(world, tmp_path / "model", main.Shifted), world) == 3
    with pytest.raises(SettingsError, match="has been defined again"):
        fit(world, tmp_path / "other", earlier)


def test_a_notebooks_data_is_never_saved_with_a_class(world, notebook, tmp_path):
    main = notebook(MODELS, "records = np.arange(3)", SHIFTED.format("shift = len(records)"))
    with pytest.raises(SettingsError, match=r"uses the variable records, whose ndarray cannot be saved.*file of its"):
        fit(world, tmp_path / "model", main.Shifted)


def test_a_class_typed_at_the_plain_prompt_is_refused(world, notebook, tmp_path):
    main = notebook(MODELS)
    del main._ih
    with pytest.raises(SettingsError, match="has kept no source of Always"):
        fit(world, tmp_path / "model", main.Always)
