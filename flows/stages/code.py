"""Fingerprint the code that each stage runs: its module, and all of the project that this imports."""

import ast
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from flows.workspace.locking import exclusive
from flows.workspace.paths import Workspace
from flows.workspace.recipes import fingerprint_name, training_stage
from mobility_core.files import atomic_write
from mobility_core.hashing import digest
from mobility_core.models.catalog import CATALOG

_SOURCE = Path(__file__).parents[2]
_USE_EVERY_MODEL = ("evaluate", "study", "register", "score", "report")
_NO_EFFECT = ("mobility_core.models.catalog",)  # a new line there changes no other model


def run(workspace: Workspace) -> None:
    with exclusive(workspace, wait=False):
        for name, fingerprint in fingerprints().items():
            path = workspace.code / name
            if not path.is_file() or path.read_text() != fingerprint:
                with atomic_write(path) as draft:
                    draft.write_text(fingerprint)


def fingerprints() -> dict[str, str]:
    models = [entry.module for entry in CATALOG.values()]
    stages = {path.stem for path in Path(__file__).parent.glob("[!_]*.py")} - {"code", "train", "train_pairs"}
    roots = {stage: [f"flows.stages.{stage}", *(models if stage in _USE_EVERY_MODEL else ())] for stage in stages}
    for name, entry in CATALOG.items():
        roots[fingerprint_name(name)] = [f"flows.stages.{training_stage(name)}", entry.module]
    return {name: digest(*map(_fingerprint, _closure(modules))) for name, modules in roots.items()}


def _closure(modules: Iterable[str]) -> list[str]:
    found, waiting = set(), list(modules)
    while waiting:
        module = waiting.pop()
        if module not in found and module not in _NO_EFFECT and _file(module):
            found.add(module)
            waiting += _imports(module)
    return sorted(found)


@cache
def _file(module: str) -> Path | None:
    base = _SOURCE.joinpath(*module.split("."))
    return next((path for path in (base.with_suffix(".py"), base / "__init__.py") if path.is_file()), None)


@cache
def _imports(module: str) -> list[str]:
    """The project writes every import of its own as `from absolute.name import ...`."""
    names = []
    for node in ast.walk(ast.parse(_read(module))):
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith(("mobility_core.", "flows")):
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.ImportFrom) and node.module == "mobility_core":  # its __init__ names everything
            names += [f"mobility_core.{alias.name}" for alias in node.names]
    return names


@cache
def _read(module: str) -> str:
    file = _file(module)
    return file.read_text(encoding="utf-8") if file else ""


@cache
def _fingerprint(module: str) -> str:
    """Of the text, and of the tables and templates beside it that it names."""
    file, text = _file(module), _read(module)
    beside = sorted(file.parent.glob("*.*")) if file else []
    return digest(text, *(path for path in beside if path.suffix != ".py" and path.name in text))
