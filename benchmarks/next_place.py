"""The next place: `journey` against counts and against gradient-boosted trees, on the same test examples.

Run it as `python -m benchmarks.next_place DATA`. It needs LightGBM, which the product does not.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.accuracy import DEMO, SOURCES, Case, Row, print_means
from benchmarks.rival_next_place import NextPlaceTrees
from mobility_core.evaluation.bootstrap import MetricSums, People
from mobility_core.evaluation.hits import hits
from mobility_core.evaluation.next_place import baseline_hits, next_place_examples
from mobility_core.evaluation.place_counts import count_places
from mobility_core.models.base import rule_out
from mobility_core.models.ranking import predict, query_batches
from mobility_core.traces.split import TEST

RIVAL = "LightGBM"  # made for this question alone, unlike the model `trees`


def next_place(case: Case) -> list[Row]:
    """Every test step that has a next place. Gains are over LightGBM, with 95% intervals from resampling parties."""
    traces = case.all_traces()
    domain = case.dataset.domain
    examples = next_place_examples(traces, np.flatnonzero(traces.split == TEST), TEST)
    queries, answers = examples
    journey = case.fitted("journey").model

    started = time.process_time()
    trees = NextPlaceTrees(domain, case.dataset.training_traces())
    print(f"{case.name}: LightGBM took {time.process_time() - started:.0f} CPU seconds", flush=True)

    batches = query_batches(len(queries), domain.size)
    next_steps = predict(journey, queries)
    values = baseline_hits(count_places(case.dataset), examples)
    values["journey's next step"] = hits(
        ((batch, rule_out(scores, queries[batch].present_place)) for batch, scores in next_steps), answers
    )
    values[RIVAL] = hits(((batch, trees.scores(queries[batch])) for batch in batches), answers)
    values["trees"] = hits(predict(case.fitted("trees").model, queries, next_place=True), answers)
    values["journey"] = hits(predict(journey, queries, next_place=True), answers)

    sums = MetricSums.of(People.at(traces, queries.last), {}, values)
    return [
        {
            "data": case.name,
            "model": name,
            "examples": len(queries),
            "accuracy": sums.mean(name, "accuracy").value,
            "accuracy_top3": sums.mean(name, "accuracy_top3").value,
            **sums.gain(name, RIVAL, "accuracy").named("gain"),
        }
        for name in values
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of verona/ and sf-cabs/")
    parser.add_argument("--sets", nargs="+", choices=SOURCES, default=["verona-later", "verona", "cabs", DEMO])
    parser.add_argument("--work", type=Path, help="keep fits here, and reuse those that it holds")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).absolute() / "full"
        for name in arguments.sets:
            print_means("next place", next_place(Case(name, seed=0, data=arguments.data, work=work, quick=False)))


if __name__ == "__main__":
    main()
