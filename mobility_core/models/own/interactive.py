"""The source of a class that the user hands over as an object.

A script or a notebook cannot be run again to get its class back: it would read data and train. So a file is written
that has only the class, and the imports, functions, classes and plain constants that it uses.
"""

import ast
import symtable
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from mobility_core.errors import SettingsError
from mobility_core.models.own.source import ClassSource, file_of

_MAIN = "__main__"
_NOTEBOOK_CELLS = "_ih"  # IPython's list of all the cells that have run
_REMEDY = "Put the class into a file of its own, and import it from there."

Definition = ast.ClassDef | ast.FunctionDef


def source_of(model_class: type) -> ClassSource:
    """As the class's file is now, which may be newer than what this process imported."""
    name = model_class.__qualname__
    if "." in name:
        raise SettingsError(f"{name} is defined inside a function or a class, so it cannot be saved. {_REMEDY}")
    module = sys.modules[model_class.__module__]
    if module.__name__ == _MAIN:
        return _source_in_main(model_class, module)

    file = Path(module.__file__ or "").absolute()
    for folder in file.parents:
        if file_of(module.__name__, folder) == file.relative_to(folder).as_posix():
            return ClassSource.find(f"{module.__name__}:{name}", folder)
    return ClassSource.find(f"{file.stem}:{name}", file.parent)  # imported under a name that is not its file's


def _source_in_main(model_class: type, main: ModuleType) -> ClassSource:
    name = model_class.__name__
    variables = vars(main)
    if variables.get(name) is not model_class:
        raise SettingsError(f"{name} has been defined again since this class was made. Give the latest {name}.")
    script = Path(variables.get("__file__", ""))
    if _NOTEBOOK_CELLS in variables:
        session = _Session(variables[_NOTEBOOK_CELLS], variables, has_all_run=True)
        folder = Path.cwd()
    elif script.is_file():
        session = _Session([script.read_bytes()], variables, has_all_run=False)
        folder = script.absolute().parent
    else:
        raise SettingsError(f"Python has kept no source of {name}, so it cannot be saved. {_REMEDY}")
    return ClassSource.starting_at(f"{_MAIN}:{name}", folder, f"{_MAIN}.py", session.file_with(name).encode())


class _Session:
    """The statements of a script or of a notebook's cells, and the present values of its variables."""

    def __init__(self, texts: list[Any], variables: Mapping[str, Any], has_all_run: bool) -> None:
        self._variables = variables
        self._has_all_run = has_all_run  # or else a later definition of a name may be yet to come
        self._statements: list[ast.AST] = []
        for text in texts:
            with suppress(SyntaxError):  # such a cell has defined nothing
                self._statements += _outside_definitions(ast.parse(text))

    def file_with(self, class_name: str) -> str:
        """The text of a module that defines the class."""
        imports: set[str] = set()
        constants: set[str] = set()
        definitions: list[Definition] = []
        waiting = [class_name]
        seen = set()
        while waiting:
            name = waiting.pop()
            if name in seen or name not in self._variables or name.startswith("__"):  # or one of Python's own
                continue
            seen.add(name)
            if definition := self._definition(name):
                definitions.append(definition)
                waiting += _global_names(symtable.symtable(ast.unparse(definition), name, "exec"))
            elif _is_plain_constant(self._variables[name]):
                constants.add(f"{name} = {self._variables[name]!r}")
            elif statements := self._imports(name):
                imports |= statements
            else:
                kind = type(self._variables[name]).__name__
                raise SettingsError(
                    f"{class_name} uses the variable {name}, whose {kind} cannot be saved with it. Only imports, "
                    f"functions, classes and plain constants can. {_REMEDY}"
                )
        definitions.sort(key=self._statements.index)
        header = [*self._future_imports(), *sorted(imports), "", *sorted(constants)]
        return "\n\n\n".join(["\n".join(header), *map(ast.unparse, definitions)]) + "\n"

    def _definition(self, name: str) -> Definition | None:
        """The statement that made the function or class which a name now stands for."""
        if getattr(self._variables[name], "__module__", None) != _MAIN:
            return None
        found = [each for each in self._statements if isinstance(each, Definition) and each.name == name]
        if len(found) > 1 and not self._has_all_run:
            raise SettingsError(f"The script defines {name} more than once. Give each definition a name of its own.")
        return found[-1] if found else None

    def _imports(self, name: str) -> set[str]:
        """The import statements that bind a name, each cut down to that name. Those of a package add up."""
        plain = set()
        latest = set()
        for statement in self._statements:
            if not isinstance(statement, ast.Import | ast.ImportFrom):
                continue
            for alias in statement.names:
                if isinstance(statement, ast.Import) and alias.asname is None:
                    if alias.name.partition(".")[0] == name and alias.name in sys.modules:
                        plain.add(f"import {alias.name}")
                elif isinstance(statement, ast.Import):
                    if alias.asname == name and sys.modules.get(alias.name) is self._variables[name]:
                        latest = {f"import {ast.unparse(alias)}"}
                elif (alias.asname or alias.name) in (name, "*"):
                    original = name if alias.name == "*" else alias.name
                    if hasattr(sys.modules.get(statement.module or ""), original):
                        latest = {f"from {statement.module} import {original} as {name}"}
        return plain or latest

    def _future_imports(self) -> list[str]:
        statements = [each for each in self._statements if isinstance(each, ast.ImportFrom)]
        return sorted({ast.unparse(each) for each in statements if each.module == "__future__"})


def _outside_definitions(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes that run at a module's top level, which includes those under `if __name__ == "__main__":`."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, Definition | ast.AsyncFunctionDef | ast.expr):
            yield from _outside_definitions(child)


def _global_names(scope: symtable.SymbolTable) -> list[str]:
    """The module's variables that a scope, or one within it, reads."""
    names = [symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global() and symbol.is_referenced()]
    return names + [name for inner in scope.get_children() for name in _global_names(inner)]


def _is_plain_constant(value: Any) -> bool:
    """Whether its `repr` gives it back: a number, a text, or a collection of those."""
    try:
        return type(ast.literal_eval(repr(value))) is type(value)
    except (ValueError, SyntaxError):
        return False
