"""Where each user goes next."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mobility_core.errors import SettingsError
from mobility_core.models.ranking import best
from mobility_core.models.store import SavedModel
from mobility_core.scoring.answers import Outcome, ShardAnswers, answer_all
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.recent import Recent, Records
from mobility_core.scoring.status import OK
from mobility_core.traces.settings import MAX_WINDOW
from mobility_core.traces.traces import Queries


def score(bundle: Bundle, records: Records, out: Path, top: int = 3, horizon: int = 1) -> Outcome:
    """Write the `top` locations for each of the `horizon` steps after the one in which each user was last seen."""
    require_predictor(bundle, horizon)
    if top < 1:
        raise SettingsError(f"top cannot be {top}: it must be at least 1.")
    return answer_all(bundle, records, partial(_predict, bundle.saved, top, horizon), out)


def require_predictor(bundle: Bundle, horizon: int) -> None:
    """Refuse a bundle that predicts no next location, and a horizon that no model can reach."""
    if not bundle.saved.entry.predicts:
        raise SettingsError(f"{bundle.title} translates between groups and predicts no next location. Choose another.")
    if not 1 <= horizon <= MAX_WINDOW:
        raise SettingsError(f"horizon cannot be {horizon}: it must be from 1 to {MAX_WINDOW} steps.")


def _predict(saved: SavedModel, top: int, horizon: int, seen: Recent) -> ShardAnswers:
    """Ask the model about each step of the horizon, for each user who could be located."""
    located = seen.users[seen.users["status"] == OK]
    queries = Queries(
        traces=seen.traces,
        last=np.repeat(located["last"].to_numpy(), horizon),
        ahead=np.tile(np.arange(1, horizon + 1), len(located)),
    )
    locations, probabilities = best(saved.model, queries, top)  # both (queries, ranks)
    ranks = min(top, saved.domain.size)
    columns = {
        "user_row": np.repeat(located.index, horizon * ranks),
        "step": np.repeat(seen.traces.step[queries.last] + queries.ahead, ranks),
        "rank": np.tile(np.arange(1, ranks + 1), len(queries)),
        "location": locations.ravel(),
        "probability": probabilities.ravel(),
    }
    return ShardAnswers(status=seen.users["status"], rows=pd.DataFrame(columns))
