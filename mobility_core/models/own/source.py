"""The source of a user's class: its file, and the user's other files that it imports. Nothing here runs them."""

import ast
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.util import find_spec, resolve_name
from pathlib import Path, PurePosixPath
from typing import Self

from mobility_core.errors import SettingsError
from mobility_core.hashing import digest

CLASS_KEY = "class"  # in a model's block of settings
CLASS_PATH = re.compile(r"(?P<module>(?!\d)\w+(\.(?!\d)\w+)*):(?P<name>(?!\d)\w+)")

_LIBRARY = "mobility_core"
_PACKAGE_FILE = "__init__.py"


@dataclass(frozen=True)
class ClassSource:
    """A class, as the Python files that make it."""

    path: str  # "module:Class"
    folder: Path  # where the files were read, which tracebacks show
    files: Mapping[str, bytes]  # by their paths in that folder

    @classmethod
    def find(cls, path: str, folder: Path) -> Self:
        """From a file in the folder, or else from an installed package."""
        if not (parts := CLASS_PATH.fullmatch(path)):
            raise SettingsError(f"{path!r} names no class. Write module:Class, such as my_models:Mine.")
        module = parts["module"]
        if top_level(module) == _LIBRARY:
            raise SettingsError(f"{path} is one of mobility-core's own. Use its name, such as lstm, or subclass it.")
        for root in (folder, *_installation_folders(module)):
            if file := file_of(module, root):
                return cls.starting_at(path, root, file, (root / file).read_bytes())
        raise SettingsError(
            f"There is no file {module.replace('.', '/')}.py in {folder}, and no installed module {module}. "
            f"Put the file there, install its package, or correct {path}."
        )

    @classmethod
    def starting_at(cls, path: str, folder: Path, file: str, text: bytes) -> Self:
        """A file with this text, and all the files in the folder that it imports, directly or not.

        An installed package lies beside all the others, so only its own files are taken.
        """
        only_package = top_level(path.partition(":")[0]) if any(folder.glob("*.dist-info")) else None
        files = {file: text}
        waiting = [file]
        while waiting:
            importer = waiting.pop()
            for module in _imported_by(importer, files[importer], folder):
                is_own = top_level(module) != _LIBRARY and only_package in (None, top_level(module))
                if is_own and (found := file_of(module, folder)) and found not in files:
                    files[found] = (folder / found).read_bytes()
                    waiting.append(found)
        return cls(path=path, folder=folder, files=files)

    @classmethod
    def read(cls, path: str, folder: Path) -> Self:
        """What `write` wrote."""
        files = {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*.py")}
        return cls(path=path, folder=folder, files=files)

    def write(self, folder: Path) -> None:
        for file, text in self.files.items():
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            (folder / file).write_bytes(text)

    @property
    def digest(self) -> str:
        """Changes with any of the files, wherever they lie."""
        names_and_texts = [part for file in sorted(self.files) for part in (file, self.files[file])]
        return digest(self.path, *names_and_texts)

    @property
    def packages(self) -> set[str]:
        """The top-level modules and packages that the files belong to."""
        return {top_level(_module_of(file)) for file in self.files}

    @property
    def needed_packages(self) -> set[str]:
        """The other top-level packages that the files import, which must be installed wherever they run."""
        modules = [module for file, text in self.files.items() for module in _imported_by(file, text, self.folder)]
        return set(map(top_level, modules)) - self.packages - sys.stdlib_module_names - {_LIBRARY}


def top_level(module: str) -> str:
    package, _, _ = module.partition(".")
    return package


def files_for(module: str) -> tuple[str, str]:
    """The two paths that a module's file may have, in the order in which Python tries them."""
    stem = module.replace(".", "/")
    return f"{stem}/{_PACKAGE_FILE}", f"{stem}.py"


def file_of(module: str, folder: Path) -> str | None:
    """The path of a module's file in the folder, if it has one there."""
    return next((file for file in files_for(module) if (folder / file).is_file()), None)


def _module_of(file: str) -> str:
    return file.removesuffix(f"/{_PACKAGE_FILE}").removesuffix(".py").replace("/", ".")


def _installation_folders(module: str) -> list[Path]:
    """The folders in which Python finds the module's top-level package."""
    spec = find_spec(top_level(module))
    if spec is None:
        return []
    places = spec.submodule_search_locations or [spec.origin or ""]
    return [Path(place).parent for place in places]


def _imported_by(file: str, text: bytes, folder: Path) -> Iterator[str]:
    """Every dotted name that may be a module which running the file imports, with the packages above each."""
    try:
        tree = ast.parse(text)
    except SyntaxError as error:
        raise SettingsError(f"{folder / file} is not valid Python in line {error.lineno}: {error.msg}.") from None
    package = ".".join(PurePosixPath(file).parent.parts)
    names = [_module_of(file)]
    for statement in ast.walk(tree):
        if isinstance(statement, ast.Import):
            names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.level <= len(PurePosixPath(file).parent.parts):
            module = resolve_name("." * statement.level + (statement.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in statement.names]
    for name in names:
        parts = name.split(".")
        yield from (".".join(parts[:length]) for length in range(1, len(parts) + 1))
