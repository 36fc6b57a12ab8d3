"""The whole product from Python, with no workspace: frames or files in, frames out."""

from mobility_core.api.answering import forecast, score, translate
from mobility_core.api.counting import stats
from mobility_core.api.embedding import embeddings
from mobility_core.api.evaluating import evaluate
from mobility_core.api.loading import load
from mobility_core.api.preparing import Data, prepare
from mobility_core.api.training import Fitted, train
from mobility_core.records.simulator import simulate
from mobility_core.statistics.official import fit_people_per_device

__all__ = [
    "Data",
    "Fitted",
    "embeddings",
    "evaluate",
    "fit_people_per_device",
    "forecast",
    "load",
    "prepare",
    "score",
    "simulate",
    "stats",
    "train",
    "translate",
]
