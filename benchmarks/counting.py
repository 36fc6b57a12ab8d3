"""The jobs that `fastmob`, which is written in Rust, also does. Its input is already sorted, which is its fast path."""

import numpy as np
import pandas as pd

import mobility_core as mc
from benchmarks.timing import Row, row, timed
from mobility_core.models.base import Run
from mobility_core.models.ranking import best
from mobility_core.models.store import create
from mobility_core.places import geometry
from mobility_core.traces.domain import Domain
from mobility_core.traces.split import TRAIN
from mobility_core.traces.traces import Queries, Traces


def _windows(quick: bool) -> tuple[Domain, np.ndarray]:
    """(n, 7) gap-free windows of simulated users. `fastmob` knows no gaps, so each window stands for one user."""
    data = mc.prepare(*mc.simulate(300 if quick else 150_000), discretize={"min_events": 3, "min_users": 1})
    traces = data.dataset.training_traces()
    return data.dataset.domain, traces.windows(traces.examples(6, TRAIN) + 1, 7)


def markov(quick: bool) -> list[Row]:
    """Its Markov model is personal, like `pmm`. Ties and fallbacks differ, so the answers are compared where a user
    has left the last location before, and always for the same place."""
    from fastmob.models import NextLocationPredictor

    domain, windows = _windows(quick)
    frame = pd.DataFrame({"uid": np.repeat(np.arange(len(windows)), 7), "location_id": windows.ravel()})
    frame["step"] = np.tile(np.arange(7), len(windows))

    def with_pmm() -> np.ndarray:
        user, step, location = (frame[name].to_numpy() for name in ("uid", "step", "location_id"))
        zero, model = np.zeros(len(frame), np.int8), create("pmm", domain)
        traces = Traces.from_rows(user, zero, zero, step, location, zero)
        model.fit(traces, Run())
        return best(model, Queries.of(traces, traces.offsets[1:] - 1), 1).locations[:, 0]

    own, ours = timed(with_pmm)
    other, theirs = timed(lambda: NextLocationPredictor(order=1).fit(frame).predict())
    successors = np.ma.array(windows[:, 1:], mask=windows[:, :-1] != windows[:, -1:])
    clear = (successors.min(axis=1) == successors.max(axis=1)).filled(False)
    same = np.array_equal(own[clear], other["location_id"].to_numpy()[clear])
    return [
        row(f"Fit and predict pmm, {len(windows):,} users, {domain.size:,} locations", ours, "fastmob", theirs, same)
    ]


def gyration(quick: bool) -> list[Row]:
    """It starts from coordinates, and we from location numbers. Its centre is the mean of latitude and longitude, so
    the radii agree to 0.1%."""
    from fastmob import radius_of_gyration

    domain, windows = _windows(quick)
    frame = pd.DataFrame({"uid": np.repeat(np.arange(len(windows)), 7), "datetime": pd.Timestamp("2024-01-01")})
    frame = frame.assign(lat=domain.lat[windows.ravel()], lng=domain.lon[windows.ravel()])
    own, ours = timed(lambda: geometry.radius_of_gyration_km(domain.points, windows))
    other, theirs = timed(lambda: radius_of_gyration(frame))
    same = np.allclose(own, other["radius_of_gyration"], rtol=1e-3, atol=1e-3)
    return [row(f"Radius of gyration, {len(windows):,} windows", ours, "fastmob", theirs, same)]
