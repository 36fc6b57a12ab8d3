"""Running a class's source, apart from the modules of the same names that the process already has.

Each source gets a package of its own, so `my_models` becomes something like `_own_1f2e.my_models`, and the `import`
statements in its files lead there too. Two versions of one file can therefore run in one process.
"""

import builtins
import sys
import traceback
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.abc import InspectLoader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import decode_source
from types import ModuleType
from typing import Any

from mobility_core.errors import OwnModelError, SettingsError
from mobility_core.hashing import digest
from mobility_core.models.own.source import ClassSource, files_for, top_level

_IMPORTERS: dict[str, "_Importer"] = {}  # by their packages


def import_class(source: ClassSource) -> Any:
    """Whatever the source's path names. Its files run once in a process."""
    package = f"_own_{digest(source.digest, str(source.folder))}"
    if package not in _IMPORTERS:
        _IMPORTERS[package] = _Importer(package, source)
        sys.meta_path.insert(0, _IMPORTERS[package])

    module_name, class_name = source.path.split(":")
    try:
        module = import_module(f"{package}.{module_name}")
    except Exception as error:
        failure = failure_in_words(error, source).replace(f"{package}.", "")
        raise OwnModelError(f"{source.path} cannot be imported{failure}") from error
    if not hasattr(module, class_name):
        raise SettingsError(f"{module.__file__} has no class {class_name}. Correct {source.path}.")
    return getattr(module, class_name)


def failure_in_words(error: Exception, source: ClassSource) -> str:
    """The end of a sentence: the last line of the source that ran before the error. Then the error itself."""
    own_files = {str(source.folder / file) for file in source.files}
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in own_files]
    where = f": it fails in line {frames[-1].lineno} of {frames[-1].filename}" if frames else ""
    return f"{where}. {type(error).__name__}: {error}"


class _Importer(MetaPathFinder, InspectLoader):
    """Serves one source's files from memory, since their folder may be gone when a function imports one of them."""

    def __init__(self, package: str, source: ClassSource) -> None:
        self._package = package
        self._source = source
        self._own_packages = source.packages

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if top_level(fullname) != self._package:
            return None
        _, _, module = fullname.partition(".")
        folder = module.replace(".", "/") + "/"
        is_package = not module or any(file.startswith(folder) for file in self._source.files)
        if not is_package and not self._file(fullname):
            return None
        return ModuleSpec(fullname, self, is_package=is_package)

    def get_source(self, fullname: str) -> str | None:
        file = self._file(fullname)
        return decode_source(self._source.files[file]) if file else None

    def exec_module(self, module: ModuleType) -> None:
        file = self._file(module.__name__)
        if file is None:  # a folder without an __init__.py
            return
        module.__file__ = str(self._source.folder / file)
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
        exec(compile(self._source.files[file], module.__file__, "exec"), vars(module))

    def _file(self, fullname: str) -> str | None:
        _, _, module = fullname.partition(".")
        return next((file for file in files_for(module) if file in self._source.files), None)

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        """What an `import` statement in one of the files calls."""
        is_relative = level > 0
        if is_relative or top_level(name) not in self._own_packages:
            return __import__(name, globals, locals, fromlist or (), level)
        module = __import__(f"{self._package}.{name}", globals, locals, fromlist or ())
        return module if fromlist else sys.modules[f"{self._package}.{top_level(name)}"]
