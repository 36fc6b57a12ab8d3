"""Whether `journey`'s probabilities hold in serving: at any minute of the hour, and from any length of input.

Run it as `python -m benchmarks.calibration DATA`. Every answer comes from `mobility_core.score` with `as_of`, on the
clean events of the test users, or of the later days. It is right if it is the location of the first step after the
moment, among the users who are seen in that step. Users whom training drops, such as those who never move, count too.

To need few calls, each one holds the same hour of every week: a user's weeks are moved onto the last one, under an id
for each.
"""

import argparse
import logging
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import mobility_core as mc
from benchmarks.accuracy import DEMO, MIN_COUNT, SOURCES, Case, Row, calibration_floor, print_means
from mobility_core.evaluation.errors import calibration, calibration_error, published_calibration
from mobility_core.execution.shards import shard_files
from mobility_core.packing import write_bundle
from mobility_core.scoring.bundle import Bundle
from mobility_core.traces.events import locate, read_events
from mobility_core.traces.parties import first_sightings, parties
from mobility_core.traces.split import TEST
from mobility_core.traces.steps import choose_steps

WEEK_HOURS = 168
INPUT = {"columns": {"user": "user_id", "time": "time", "lat": "lat", "lon": "lon", "group": "group"}}


class Condition(NamedTuple):
    minute: int  # past the hour, at which the records end. At 0 they end with a whole step
    input_hours: int


CONDITIONS = [
    *(Condition(minute, hours) for hours in (WEEK_HOURS, 1) for minute in (0, 5, 20, 40, 55)),
    Condition(minute=20, input_hours=6),
    Condition(minute=20, input_hours=24),
]


@dataclass(frozen=True)
class Trial:
    """A fitted model, and what it is tested on. Steps are hours."""

    case: Case
    bundle: Bundle
    hours_of_week: int  # how many are asked about

    @cached_property
    def shards(self) -> list[Path]:
        return shard_files(self.case.records / "events")

    @cached_property
    def truth(self) -> pd.DataFrame:
        """`user_id, step, location` of the test steps."""
        dataset = self.case.dataset
        parts = []
        for shard in self.shards:
            raw = read_events(shard, dataset.settings.visitors.new_trip_after_days)
            within_km = dataset.settings.discretize.resolution_km
            located = locate(raw.events, raw.positions, dataset.domain.points, within_km)
            steps = choose_steps(located, dataset.domain.clock)
            trips = raw.trips.iloc[steps.trip]
            part = pd.DataFrame({"user_id": trips["user_id"], "step": steps.step, "location": steps.location})
            party = parties(first_sightings(raw, within_km), dataset.domain.clock)[steps.trip]
            parts.append(part[dataset.splitter(trips["user"].to_numpy(), party, steps.step) == TEST])
        return pd.concat(parts, ignore_index=True)

    @cached_property
    def events(self) -> pd.DataFrame:
        """All the events of the users who have a test step."""
        events = pd.concat(pd.read_parquet(shard, columns=list(INPUT["columns"].values())) for shard in self.shards)
        events["time"] = events["time"].dt.tz_localize("UTC")
        return events[events["user_id"].isin(self.truth["user_id"])]

    @cached_property
    def targets(self) -> list[pd.DataFrame]:
        """The truth of some hours of the week, spread evenly over those in which anybody is seen."""
        by_hour = [steps for _, steps in self.truth.groupby(self.truth["step"] % WEEK_HOURS)]
        chosen = np.unique(np.linspace(0, len(by_hour), self.hours_of_week, endpoint=False).astype(int))
        return [by_hour[index] for index in chosen]

    def figures(self, condition: Condition) -> Row:
        answers = pd.concat(self._answers(truth, condition) for truth in self.targets)
        confidence = answers["probability"].to_numpy(float)
        is_right = (answers["location"] == answers["true_location"]).to_numpy(bool)
        bins = calibration("journey", confidence, is_right, user=pd.factorize(answers["user_id"])[0])
        return {
            "data": self.case.name,
            "model": f"{condition.input_hours} h until :{condition.minute:02d}",
            "examples": len(answers),
            "accuracy": is_right.mean(),
            "probability": confidence.mean(),
            "calibration_error": calibration_error(bins),
            "by_chance": calibration_floor(published_calibration(bins, MIN_COUNT))["journey"],
        }

    def _answers(self, truth: pd.DataFrame, condition: Condition) -> pd.DataFrame:
        """The first answers for one hour of the week, beside the `true_location`."""
        clock = self.bundle.saved.domain.clock
        steps = np.unique(truth["step"])
        moments = clock.start(steps) - pd.Timedelta(minutes=-condition.minute % 60)
        weeks = []
        for step, moment in zip(steps, moments, strict=True):
            since = moment - pd.Timedelta(hours=condition.input_hours)
            events = self.events[self.events["time"].between(since, moment, inclusive="left")]
            weeks.append(
                events.assign(user_id=f"{step}-" + events["user_id"], time=events["time"] + (moments[-1] - moment))
            )
        events = pd.concat(weeks)
        truth = pd.DataFrame(
            {"user_id": truth["step"].astype(str) + "-" + truth["user_id"], "true_location": truth["location"]}
        )
        if not events["user_id"].isin(truth["user_id"]).any():
            return truth[:0]
        scored = mc.score(self.bundle, events, top=1, as_of=moments[-1], input=INPUT)
        return scored.dropna(subset="probability").merge(truth, on="user_id")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of verona/ and sf-cabs/")
    parser.add_argument("--sets", nargs="+", choices=SOURCES, default=["verona-later", "cabs", DEMO])
    parser.add_argument("--hours", type=int, default=37, help="how many hours of the week to ask about")
    parser.add_argument("--work", type=Path, help="keep fits here, and reuse those that it holds")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)  # the notes on each call's feed and drift
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).absolute() / "full"
        for name in arguments.sets:
            case = Case(name, seed=0, data=arguments.data, work=work, quick=False)
            dataset = case.dataset
            cells = case.records / "cells.parquet"
            bundle = write_bundle(Path(scratch, name), case.fitted("journey"), dataset, cells, dataset.settings)
            trial = Trial(case, bundle, arguments.hours)
            print_means("calibration", [trial.figures(condition) for condition in CONDITIONS])


if __name__ == "__main__":
    main()
