"""Crowd forecasts checked on later days, against two forecasts that need no model."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mobility_core.arrays import Floats, Ints
from mobility_core.errors import DataError
from mobility_core.files import scratch_folder
from mobility_core.forecast.expected import Period, expect
from mobility_core.forecast.presence import Presence
from mobility_core.models.base import Run
from mobility_core.models.store import fit_and_save
from mobility_core.traces.dataset import Dataset, read_traces
from mobility_core.traces.split import TEST, TRAIN, VALIDATION, Splitter
from mobility_core.traces.traces import Traces

HORIZON = 6
FORECASTS = ("model", "as_now", "as_yesterday")
_ORIGINS = (12, 240)  # the fewest and the most
_SIGHTINGS = 40_000  # in all the origins together, if their limits allow


def backtest(
    dataset: Dataset, settings: Mapping[str, Any] | None, work: Path, min_count: int, name: str = "journey"
) -> dict[str, Any]:
    """Fit the model `name` to the earlier days of all users, and forecast from steps drawn among the later days.

    Each of `rows` has a `horizon`, and the mean absolute error of each of FORECASTS in devices a location and step.
    `gain` is the share by which the model's is below the better of the others. The errors under `busy` are for the
    locations and steps where any of the three forecasts reaches `min_count`.
    """
    domain, day = dataset.domain, dataset.domain.clock.steps_a_day
    traces, cut = _by_days(dataset)
    since, final = int(traces.step.min()), int(traces.step.max()) - 1  # the last step may be unfinished
    possible = np.arange(max(cut - 1, since + day), final - HORIZON + 1)
    if not (len(possible) and all(len(traces.examples(domain.window, split)) for split in (TRAIN, VALIDATION))):
        raise DataError(
            f"The data's {(final - since) / day:.1f} days are too few to back-test: it needs whole days to train on, "
            "to validate on and to forecast. Add data, raise split.validation and split.test, or remove the study."
        )
    wanted = int(np.clip(_SIGHTINGS * len(possible) / (traces.split == TEST).sum(), *_ORIGINS))
    origins = np.sort(np.random.default_rng(0).permutation(possible)[:wanted])

    def fit(model: Any, run: Run) -> None:
        model.fit(traces.where(traces.split != TEST), run)

    work.mkdir(parents=True, exist_ok=True)
    with scratch_folder("backtest", work) as folder:
        saved = fit_and_save(name, dataset, settings, folder / name, fit)
        model, presence = saved.model, Presence.learn(traces, domain)

    ahead = np.arange(1, HORIZON + 1)
    errors, busy_errors, busy_cells = np.zeros((3, HORIZON)), np.zeros((3, HORIZON)), np.zeros(HORIZON, int)
    for now in origins.tolist():
        known, period = traces.where(traces.step <= now), Period(since, now, now + ahead)
        modelled = expect(model, presence, known, period).devices(presence, period)[:, 0]
        naive = (_seen(known, steps, domain.size) for steps in (now + 0 * ahead, now + (ahead - 1) % day + 1 - day))
        forecasts = np.stack([modelled, *naive])  # (FORECASTS, HORIZON, locations)
        error, busy = np.abs(forecasts - _seen(traces, now + ahead, domain.size)), forecasts.max(axis=0) >= min_count
        errors += error.mean(axis=2) / len(origins)
        busy_errors += (error * busy).sum(axis=2)
        busy_cells += busy.sum(axis=1)

    rows = []
    for index, cells in enumerate(busy_cells.tolist()):
        naive_error = errors[1:, index].min()
        gain = round(float(1 - errors[0, index] / naive_error), 4) if naive_error else None
        busy_row = {"cells": cells} | (_named(busy_errors[:, index] / cells) if cells else dict.fromkeys(FORECASTS))
        rows.append({"horizon": index + 1, **_named(errors[:, index]), "gain": gain, "busy": busy_row})
    times = (time.isoformat() for time in domain.clock.start(np.array([cut, origins[0], origins[-1]])))
    sizes = {"origins": len(origins), "locations": domain.size, "step_minutes": domain.clock.step_minutes}
    dates = dict(zip(("trained_before", "first_origin", "last_origin"), times, strict=True))
    return {"name": name, **dates, **sizes, "min_count": min_count, "rows": rows}


def _by_days(dataset: Dataset) -> tuple[Traces, int]:
    """All the traces, split at midnights in the data set's proportions, and the first step of the later days."""
    day = dataset.domain.clock.steps_a_day
    traces = Traces.join([read_traces(shard, dataset.domain, early=True) for shard in dataset.shards])
    validation, test = Splitter.of(dataset.settings.split, *np.unique(traces.step, return_counts=True)).cuts
    test = test // day * day
    validation = min(validation // day * day, test - day)
    return replace(traces, split=(traces.step >= validation).astype(np.int8) + (traces.step >= test)), test


def _seen(traces: Traces, steps: Ints, size: int) -> Ints:
    """(steps, locations) the devices seen."""
    near = (traces.step >= steps.min()) & (traces.step <= steps.max())
    step, location = traces.step[near], traces.location[near]
    return np.stack([np.bincount(location[step == one], minlength=size) for one in steps])


def _named(errors: Floats) -> dict[str, float]:
    return {name: float(f"{error:.5g}") for name, error in zip(FORECASTS, errors, strict=True)}
