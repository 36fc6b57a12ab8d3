"""The settings under `models.journey`, and the defaults that follow from the amount of data."""

import math
from typing import NamedTuple

from pydantic import Field

from mobility_core.models.journey.features.declaration import InputGroup
from mobility_core.models.networks.training import Training

_LITTLE_DATA_ROWS = 100_000  # on fewer training rows, one network is erratic and soon learns its examples by heart
_DECAY_SCALE = 100  # the weight decay is this over the square root of the rows, as found on 2,000 to 200,000 rows
_MIN_DECAY = 0.05
_MAX_DECAY = 2.0


class Recipe(NamedTuple):
    """How a fit goes."""

    members: int
    dropout: float
    weight_decay: float
    effort: int  # the default budget is this many questions, times the square root of those in an epoch


class JourneySettings(Training):
    """A setting of None follows from the amount of data."""

    learning_rate: float = Field(0.007, gt=0)
    weight_decay: float | None = Field(None, ge=0)  # type: ignore[assignment]
    members: int | None = Field(None, ge=1)  # networks that are averaged
    candidates: int = Field(32, ge=1)  # locations that the network weighs for each question
    context: int = Field(16, ge=2)  # the most rows that the LSTM reads
    embedding: int = Field(16, ge=1)  # dimensions of a location
    units: int = Field(64, ge=1)  # of the LSTM
    hidden: int = Field(32, ge=1)  # units for each candidate
    dropout: float | None = Field(None, ge=0, lt=1)
    without: tuple[InputGroup, ...] = ()  # inputs to leave out, to see what they add

    def recipe(self, rows: int) -> Recipe:
        """For so many training rows. What the settings give comes before the defaults."""
        weight_decay = min(max(_DECAY_SCALE / math.sqrt(rows), _MIN_DECAY), _MAX_DECAY)
        if rows < _LITTLE_DATA_ROWS:
            defaults = Recipe(members=3, dropout=0.3, weight_decay=weight_decay, effort=2000)
        else:
            defaults = Recipe(members=1, dropout=0.05, weight_decay=weight_decay, effort=3000)
        return defaults._replace(**self.model_dump(include=set(Recipe._fields), exclude_none=True))
