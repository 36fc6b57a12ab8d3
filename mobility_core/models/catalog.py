"""Every model by name. A new model is one file and one line here."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from mobility_core.allocator import large_imports
from mobility_core.errors import SettingsError

if TYPE_CHECKING:
    from mobility_core.models.base import Model


@dataclass(frozen=True)
class Entry:
    """What can be known of a model without importing it, which may take seconds."""

    path: str  # module:Class under mobility_core.models
    predicts: bool = False  # next locations
    translates: bool = False
    network: bool = False  # or else a baseline
    servable: bool = True  # False if it stores traces: then it is compared, but never leaves the data folder

    @property
    def module(self) -> str:
        return f"mobility_core.models.{self.path.split(':')[0]}"

    @property
    def per_pair(self) -> bool:
        """Whether it is fitted to the linked windows of each pair of groups, and not once to all the traces."""
        return not self.predicts

    @property
    def section(self) -> str:
        """The block of `params.yaml` that holds its settings."""
        return "pair_models" if self.per_pair else "models"

    def load(self) -> "type[Model[Any]]":
        if self.network and "keras" not in sys.modules:
            with _muted(), large_imports():
                import_module(self.module)
        model: type[Model[Any]] = getattr(import_module(self.module), self.path.split(":")[1])
        return model


CATALOG = {
    "stay": Entry("stay:Stay", predicts=True, translates=True),
    "pmm": Entry("pmm:PersonalMarkov", predicts=True),
    "gmm": Entry("gmm:GlobalMarkov", predicts=True),
    "vgmm": Entry("vgmm:VariableMarkov", predicts=True, servable=False),
    "lstm": Entry("lstm:Lstm", predicts=True, network=True),
    "journey": Entry("journey:Journey", predicts=True, translates=True, network=True),
    "marginal": Entry("marginal:Marginal", translates=True, servable=False),
    "cp": Entry("cp:Copy", translates=True),
    "hs": Entry("hs:HighestSimilarity", translates=True, servable=False),
    "mt": Entry("mt:MostTravelled", translates=True, servable=False),
    "hmm": Entry("hmm:HiddenMarkov", translates=True),
    "encdec": Entry("encdec:EncoderDecoder", translates=True, network=True),
}


def entry(name: str) -> Entry:
    if name not in CATALOG:
        raise SettingsError(f"There is no model {name!r}. The models are: {', '.join(CATALOG)}.")
    return CATALOG[name]


@contextmanager
def _muted() -> Iterator[None]:
    """TensorFlow prints banners from C++ as it loads, before it reads its log level."""
    with open(os.devnull, "w") as nowhere, open(os.dup(2), "w") as terminal:  # noqa: PTH123
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(terminal.fileno(), 2)
