"""The settings under `models.journey`."""

from pydantic import Field

from mobility_core.models.journey.features.declaration import InputGroup
from mobility_core.models.networks.training import Training


class JourneySettings(Training):
    learning_rate: float = Field(0.007, gt=0)
    members: int | None = Field(None, ge=1)  # networks that are averaged. None: several on little data, and else one
    candidates: int = Field(32, ge=1)  # locations that the network weighs for each question
    context: int = Field(16, ge=2)  # the most rows that the LSTM reads
    embedding: int = Field(16, ge=1)  # dimensions of a location
    units: int = Field(64, ge=1)  # of the LSTM
    hidden: int = Field(32, ge=1)  # units for each candidate
    dropout: float = Field(0.05, ge=0, lt=1)
    without: tuple[InputGroup, ...] = ()  # inputs to leave out, to see what they add
