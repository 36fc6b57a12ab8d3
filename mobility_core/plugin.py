"""All that a model of your own needs from the library. These names stay as they are from release to release."""

from mobility_core.arrays import (
    NOT_FOUND,
    Array,
    Bools,
    Floats,
    Ints,
    batches,
    expand_ranges,
    find_sorted,
    hash_integers,
)
from mobility_core.models.base import Predictor, Run, State, Translations, Translator, rule_out
from mobility_core.models.paired import Corpus, PairTranslator, unrated
from mobility_core.models.paths import after_start
from mobility_core.models.rare_moves import count_moves, move_keys, move_weights
from mobility_core.places.geometry import distance_km
from mobility_core.section import Section
from mobility_core.traces.domain import Domain
from mobility_core.traces.next_places import NextPlaces
from mobility_core.traces.split import TRAIN, VALIDATION
from mobility_core.traces.traces import NOWHERE, Observed, Queries, Sources, Traces

__all__ = [
    "NOT_FOUND",
    "NOWHERE",
    "TRAIN",
    "VALIDATION",
    "Array",
    "Bools",
    "Corpus",
    "Domain",
    "Floats",
    "Ints",
    "NextPlaces",
    "Observed",
    "PairTranslator",
    "Predictor",
    "Queries",
    "Run",
    "Section",
    "Sources",
    "State",
    "Traces",
    "Translations",
    "Translator",
    "after_start",
    "batches",
    "count_moves",
    "distance_km",
    "expand_ranges",
    "find_sorted",
    "hash_integers",
    "move_keys",
    "move_weights",
    "rule_out",
    "unrated",
]
