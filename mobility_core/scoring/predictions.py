"""Where each user goes next."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mobility_core.errors import SettingsError
from mobility_core.models.ranking import best
from mobility_core.models.store import SavedModel
from mobility_core.scoring.answers import Outcome, answer_all
from mobility_core.scoring.bundle import Bundle
from mobility_core.scoring.recent import OK, Recent, Records
from mobility_core.traces.settings import MAX_WINDOW
from mobility_core.traces.traces import Queries


def score(bundle: Bundle, records: Records, out: Path, top: int = 3, horizon: int = 1) -> Outcome:
    """Write the `top` locations for each of the `horizon` steps after the one in which each user was last seen."""
    require_predictor(bundle, horizon)
    if top < 1:
        raise SettingsError(f"top cannot be {top}: it must be at least 1.")
    return answer_all(bundle, records, partial(_predict, bundle.saved, top, horizon), out)


def require_predictor(bundle: Bundle, horizon: int) -> None:
    if not bundle.saved.entry.predicts:
        raise SettingsError(f"{bundle.title} translates between groups and predicts no next location. Choose another.")
    if not 1 <= horizon <= MAX_WINDOW:
        raise SettingsError(f"horizon cannot be {horizon}: it must be from 1 to {MAX_WINDOW} steps.")


def _predict(saved: SavedModel, top: int, horizon: int, seen: Recent) -> tuple["pd.Series[str]", pd.DataFrame]:
    located = seen.users[seen.users["status"] == OK]
    last, ahead = np.repeat(located["last"].to_numpy(), horizon), np.tile(np.arange(1, horizon + 1), len(located))
    locations, probabilities = best(saved.model, Queries(seen.traces, last, ahead), top)
    top = locations.shape[1]
    rows = {
        "index": np.repeat(located.index, horizon * top),
        "step": np.repeat(seen.traces.step[last] + ahead, top),
        "rank": np.tile(np.arange(1, top + 1), len(last)),
        "location": locations.ravel(),
        "probability": probabilities.ravel(),
    }
    return seen.users["status"], pd.DataFrame(rows)
