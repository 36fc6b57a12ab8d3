"""A module's source, cut into the definitions that can each be used or not."""

import ast
import copy
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

ON_IMPORT = "<module>"  # stands for a module's statements that define no name, and so run whenever it is imported

# Fields of the syntax tree that do not change what a function does.
_INERT_FIELDS = frozenset({"returns", "type_comment", "ctx", "kind"})
# A method with only these decorators runs when its name is used. Any other decorator may hand it to a library.
_PLAIN_DECORATORS = frozenset({"property", "cached_property", "classmethod", "staticmethod", "abstractmethod"})


@dataclass
class Content:
    """What some statements say and what they refer to."""

    tokens: list[str] = field(default_factory=list)  # the same whatever the layout, the comments and the Python version
    names: set[str] = field(default_factory=set)  # as written, with their attributes: `np.linalg.solve`
    attributes: set[str] = field(default_factory=set)  # whatever follows a dot
    strings: set[str] = field(default_factory=set)
    imports: dict[str, str] = field(default_factory=dict)  # each name that an import binds, and what it stands for


@dataclass(eq=False)
class Definition:
    """A function, a constant, a method, or a class without its `methods`."""

    module: "Module"
    name: str  # dotted, with the module's
    statements: list[ast.stmt] = field(default_factory=list)
    bases: list[str] = field(default_factory=list)  # of a class, as written
    methods: dict[str, "Definition"] = field(default_factory=dict)  # those of a class that are called by name

    @cached_property
    def content(self) -> Content:
        content = Content()
        _read(self.statements, content)
        return content


class Module:
    def __init__(self, name: str, file: Path) -> None:
        self.name = name
        self.file = file
        self.imports: dict[str, str] = {}
        self.definitions: dict[str, Definition] = {}
        for statement in _without_docstrings(ast.parse(file.read_bytes()).body):
            self._add(statement)

    @cached_property
    def data_files(self) -> dict[str, Path]:
        """The tables and templates that lie beside it, by name."""
        return {path.name: path for path in self.file.parent.glob("*.*") if path.suffix != ".py"}

    def _add(self, statement: ast.stmt) -> None:
        match statement:
            case ast.Import() | ast.ImportFrom():
                self.imports.update(_bound_by(statement))
            case ast.If(test=ast.Name(id="TYPE_CHECKING")):
                for inner in statement.body:
                    self._add(inner)
            case ast.ClassDef():
                self._add_class(statement)
            case (
                ast.FunctionDef(name=name)
                | ast.Assign(targets=[ast.Name(id=name)])
                | ast.AnnAssign(target=ast.Name(id=name))
            ):
                self._definition(name).statements.append(statement)
            case ast.Assign(targets=[ast.Tuple(elts=targets)]):
                for target in targets:
                    self._definition(ast.unparse(target)).statements.append(statement)
            case _:
                self._definition(ON_IMPORT).statements.append(statement)

    def _add_class(self, statement: ast.ClassDef) -> None:
        definition = self._definition(statement.name)
        definition.bases = [_base_name(base) for base in statement.bases]
        without_methods = copy.copy(statement)
        without_methods.body = []
        methods = defaultdict(list)
        for member in statement.body:
            if isinstance(member, ast.FunctionDef) and _is_called_by_name(member):
                methods[member.name].append(member)
            else:
                without_methods.body.append(member)
        definition.statements.append(without_methods)
        for name, functions in methods.items():
            definition.methods[name] = Definition(self, f"{definition.name}.{name}", list(functions))

    def _definition(self, name: str) -> Definition:
        return self.definitions.setdefault(name, Definition(self, f"{self.name}.{name}"))


def _base_name(base: ast.expr) -> str:
    """`Generic` for `Generic[T]`."""
    return ast.unparse(base.value if isinstance(base, ast.Subscript) else base)


def _is_called_by_name(method: ast.FunctionDef) -> bool:
    is_special = method.name.startswith("__")
    return not is_special and all(ast.unparse(decorator) in _PLAIN_DECORATORS for decorator in method.decorator_list)


def _bound_by(statement: ast.Import | ast.ImportFrom) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, with the full name of what it stands for."""
    for alias in statement.names:
        if isinstance(statement, ast.ImportFrom):
            yield alias.asname or alias.name, f"{statement.module}.{alias.name}"
        elif alias.asname:
            yield alias.asname, alias.name
        else:
            package, _, _ = alias.name.partition(".")
            yield package, package


def _without_docstrings(nodes: list[Any]) -> list[Any]:
    return [node for node in nodes if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))]


def _read(node: Any, content: Content) -> None:
    """Add a piece of the syntax tree to `content`."""
    match node:
        case list():
            for item in _without_docstrings(node):
                _read(item, content)
        case ast.arg():  # without its annotation
            content.tokens.append(node.arg)
        case ast.Constant():
            content.tokens.append(ascii(node.value))
            if isinstance(node.value, str):
                content.strings.add(node.value)
        case ast.Name() | ast.Attribute() if dotted := _dotted_name(node):
            content.tokens.append(dotted)
            content.names.add(dotted)
            _, *attributes = dotted.split(".")
            content.attributes.update(attributes)
        case ast.Import() | ast.ImportFrom():
            content.imports.update(_bound_by(node))
        case ast.AST():
            if isinstance(node, ast.Attribute):
                content.attributes.add(node.attr)
            _read_fields(node, content)
        case _:
            content.tokens.append(ascii(node))


def _read_fields(node: ast.AST, content: Content) -> None:
    content.tokens.append(f"{type(node).__name__}(")
    for name, value in ast.iter_fields(node):
        is_empty = value is None or value == []  # newer Pythons add fields, which older code leaves empty
        if name not in _INERT_FIELDS and not is_empty:
            content.tokens.append(f"{name}=")
            _read(value, content)
    content.tokens.append(")")


def _dotted_name(node: ast.expr) -> str | None:
    """`a.b.c`, if that is all that the expression is."""
    if isinstance(node, ast.Name):
        return node.id
    if isinstance(node, ast.Attribute) and (owner := _dotted_name(node.value)):
        return f"{owner}.{node.attr}"
    return None
