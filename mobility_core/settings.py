"""Every setting of the data, as in `params.yaml`. A model's settings are in the model's file."""

from pydantic import Field

from mobility_core.privacy import Privacy
from mobility_core.records.settings import Clean, Input
from mobility_core.section import Section
from mobility_core.traces.settings import MAX_WINDOW, Discretize, Split, TrainingDays, Translation, Visitors


class Settings(Section):
    """How records are read, cleaned, turned into examples and published."""

    input: Input = Field(default_factory=Input)
    clean: Clean = Field(default_factory=Clean)
    visitors: Visitors = Field(default_factory=Visitors)
    discretize: Discretize = Field(default_factory=Discretize)
    window: int = Field(6, ge=1, le=MAX_WINDOW)
    split: Split = Field(default_factory=Split)
    training: TrainingDays = Field(default_factory=TrainingDays)
    translation: Translation = Field(default_factory=Translation)
    privacy: Privacy = Field(default_factory=Privacy)
