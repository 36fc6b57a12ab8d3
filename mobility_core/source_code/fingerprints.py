"""Finding the code that some functions may run, and hashing it.

A function, a class or a constant is reached when reached code names it. The type of an object cannot be told from the
source, so a method is reached when its class is, and any reached code uses a name like the method's after a dot or as
a string. In doubt, code counts as reached.
"""

import threading
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from pathlib import Path

from mobility_core.hashing import digest
from mobility_core.source_code.definitions import ON_IMPORT, Definition, Module

INSTALLED = Path(__file__).parents[2]  # the folder that holds the package
# Any other class from outside may call its subclasses' methods itself, as a Keras layer does.
_PASSIVE_BASES = frozenset({"abc.ABC", "typing.Generic", "typing.NamedTuple", "typing.Protocol"})
_READING = threading.Lock()  # threads share one `SourceTree`, and Python 3.11 cannot parse source in two at once


@cache
def fingerprint(*names: str) -> str:
    """Of the library's code that these functions, classes, modules or packages may run. The names are dotted."""
    with _READING:
        return _library().fingerprint(names)


@cache
def _library() -> "SourceTree":
    return SourceTree(INSTALLED, ["mobility_core"])


class SourceTree:
    """The source of some packages in one folder. Each module is read once, when it is first needed."""

    def __init__(self, folder: Path, packages: Collection[str]) -> None:
        self._folder = folder
        self._packages = packages
        self._modules: dict[str, Module | None] = {}
        self._digests: dict[Definition, str] = {}
        self._resolve = cache(self._resolve_afresh)

    def fingerprint(self, names: Iterable[str], leave_out: Collection[str] = ()) -> str:
        """A hash of all that `reached` finds. Comments, docstrings, functions' annotations and layout do not count."""
        reached = sorted(self.reached(names, leave_out), key=lambda definition: definition.name)
        return digest(*map(self._digest, reached))

    def reached(self, names: Iterable[str], leave_out: Collection[str] = ()) -> set[Definition]:
        """The definitions that these dotted names stand for, and all that they use, but for those named `leave_out`."""
        waiting = [definition for name in names for definition in self._starting_points(name)]
        reached: set[Definition] = set()
        attributes: set[str] = set()
        while waiting:
            definition = waiting.pop()
            if definition not in reached and definition.name not in leave_out:
                reached.add(definition)
                attributes |= definition.content.attributes | definition.content.strings
                waiting += self._used_by(definition)
            if not waiting:
                waiting = [method for method in self._methods_used(reached, attributes) if method not in reached]
        return reached

    def _starting_points(self, name: str) -> list[Definition]:
        """What a name stands for. For a package, that is everything in it."""
        package = self._folder.joinpath(*name.split("."))
        files = [file.relative_to(self._folder).with_suffix("") for file in package.rglob("*.py")]
        names = [".".join(file.parts).removesuffix(".__init__") for file in files] or [name]
        definitions = [definition for each in names for definition in self._resolve(each)]
        if not definitions:
            raise LookupError(f"The source in {self._folder} has no {name}.")
        return definitions

    def _used_by(self, definition: Definition) -> Iterator[Definition]:
        for name in definition.content.names:
            yield from self._resolve(_full_name(name, definition))
        if on_import := definition.module.definitions.get(ON_IMPORT):
            yield on_import

    def _methods_used(self, reached: set[Definition], attributes: set[str]) -> Iterator[Definition]:
        for owner in reached:
            for name, method in owner.methods.items():
                if name in attributes or self._has_active_base(owner):
                    yield method

    def _has_active_base(self, subclass: Definition) -> bool:
        for base in subclass.bases:
            name = _full_name(base, subclass)
            ours = self._resolve(name)
            is_active = any(map(self._has_active_base, ours)) if ours else name not in _PASSIVE_BASES
            if is_active:
                return True
        return False

    def _resolve_afresh(self, name: str) -> list[Definition]:
        """The definition that a full name leads into, or all of a module. There is none for a name from outside."""
        package, *rest = name.split(".")
        module = self._module(package) if package in self._packages else None
        if module is None:
            return []
        while rest:
            member, *rest = rest
            if member in module.definitions:
                return [module.definitions[member]]
            if submodule := self._module(f"{module.name}.{member}"):
                module = submodule
            elif member in module.imports:
                return self._resolve(".".join([module.imports[member], *rest]))
            else:
                return []
        definitions = list(module.definitions.values())
        return definitions + [method for definition in definitions for method in definition.methods.values()]

    def _module(self, name: str) -> Module | None:
        if name not in self._modules:
            path = self._folder.joinpath(*name.split("."))
            file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
            self._modules[name] = Module(name, file) if file.is_file() else None
        return self._modules[name]

    def _digest(self, definition: Definition) -> str:
        """Of its statements, of what the names in them stand for, and of the data files that they name."""
        if definition not in self._digests:
            content = definition.content
            full_names = sorted(_full_name(name, definition) for name in content.names)
            data_files = definition.module.data_files
            named_files = [data_files[name] for name in sorted(content.strings & data_files.keys())]
            text = " ".join([definition.name, *content.tokens, *full_names])
            self._digests[definition] = digest(text, *named_files)
        return self._digests[definition]


def _full_name(name: str, user: Definition) -> str:
    """What a name stands for in a definition that uses it: `numpy.zeros` for `np.zeros`. A local name stays."""
    first, dot, rest = name.partition(".")
    module = user.module
    if first in user.content.imports:
        return user.content.imports[first] + dot + rest
    if first in module.definitions:
        return f"{module.name}.{name}"
    return module.imports.get(first, first) + dot + rest
