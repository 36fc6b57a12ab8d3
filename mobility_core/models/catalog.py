"""Every model by name. A new model is one file and one line here."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from mobility_core.errors import SettingsError

if TYPE_CHECKING:
    from mobility_core.models.base import Model


@dataclass(frozen=True)
class Entry:
    """What can be known of a model without importing its module, which may take seconds."""

    path: str  # "module:Class", with the module under mobility_core.models
    predicts: bool = False  # whether the class is a `Predictor`
    translates: bool = False  # whether the class is a `Translator`
    network: bool = False  # False for a baseline
    servable: bool = True  # False if the state holds traces: such a model is compared, but never leaves the data folder

    @property
    def module(self) -> str:
        module, _ = self.path.split(":")
        return f"mobility_core.models.{module}"

    @property
    def class_name(self) -> str:
        _, class_name = self.path.split(":")
        return class_name

    @property
    def per_pair(self) -> bool:
        """Whether the model is fitted to the linked windows of each pair of groups, and not once to all the traces."""
        return not self.predicts

    @property
    def section(self) -> str:
        """The first part of the dotted keys of the model's settings."""
        return "pair_models" if self.per_pair else "models"

    @property
    def why_not_servable(self) -> str:
        """Words that follow the name of a model which cannot serve."""
        return "stores visitors' traces"

    def load(self) -> "type[Model[Any]]":
        """Import the model's class."""
        module = import_module(self.module)
        model_class: type[Model[Any]] = getattr(module, self.class_name)
        return model_class


CATALOG = {
    "stay": Entry("baselines.stay:Stay", predicts=True, translates=True),
    "pmm": Entry("baselines.pmm:PersonalMarkov", predicts=True),
    "gmm": Entry("baselines.gmm:GlobalMarkov", predicts=True),
    "vgmm": Entry("baselines.vgmm:VariableMarkov", predicts=True, servable=False),
    "revisit": Entry("baselines.revisit:Revisit", predicts=True),
    "trees": Entry("trees:Trees", predicts=True),
    "lstm": Entry("networks.lstm:Lstm", predicts=True, network=True),
    "journey": Entry("journey.model:Journey", predicts=True, translates=True, network=True),
    "marginal": Entry("baselines.marginal:Marginal", translates=True, servable=False),
    "cp": Entry("baselines.cp:CopySource", translates=True),
    "hs": Entry("baselines.hs:HighestSimilarity", translates=True, servable=False),
    "mt": Entry("baselines.mt:MostTravelled", translates=True, servable=False),
    "hmm": Entry("baselines.hmm:HiddenMarkov", translates=True),
    "encdec": Entry("networks.encdec:EncoderDecoder", translates=True, network=True),
}


def entry(name: str) -> Entry:
    """The entry of a model that the user has named."""
    if name not in CATALOG:
        raise SettingsError(f"There is no model {name!r}. The models are: {', '.join(CATALOG)}.")
    return CATALOG[name]
