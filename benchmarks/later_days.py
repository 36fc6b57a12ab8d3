"""Whether the accuracy that is reported on held-out parties, and the stated probability, hold on later days.

Run it as `python -m benchmarks.later_days DATA`. The last fifth of the steps are the later days. The earlier days are
split by party, as they are by default, and each model is fitted to them with its default settings.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.accuracy import Case, Row, print_means
from mobility_core.evaluation.example_scores import measure
from mobility_core.models.base import Run
from mobility_core.models.store import create
from mobility_core.traces.settings import Split
from mobility_core.traces.split import TEST, Splitter
from mobility_core.traces.traces import Queries

LATER_DAYS = TEST + 1  # a split of its own


def verona(data: Path, work: Path) -> Case:
    return Case("verona-later", seed=0, data=data, work=work, quick=False)


def later_days(case: Case, name: str, seed: int) -> dict[str, Row]:
    """One fit's figures, on the examples after a whole `window` and on `all steps`. `case` must be split by time."""
    domain = case.dataset.domain
    traces = case.all_traces()
    by_party = Splitter(Split(seed=seed), cuts=(0, 0)).draw(np.repeat(traces.party, traces.lengths))
    traces = replace(traces, split=np.where(traces.split == TEST, LATER_DAYS, by_party))
    model = create(name, domain, {})
    model.fit(traces.where(traces.split < TEST), Run(name))

    def figures(window: int) -> Row:
        row: Row = {}
        for label, split in {"held_out": TEST, "later": LATER_DAYS}.items():
            last = traces.examples(window, split)
            scores = measure(model, Queries.of(traces, last), traces.location[last + 1], domain.points)
            row[f"{label}_examples"] = len(last)
            row[label] = scores["accuracy"].mean()
            row[f"{label}_top3"] = scores["accuracy_top3"].mean()
            row[f"{label}_stated"] = scores["stated_probability"].mean()
        return row

    return {"window": figures(domain.window), "all steps": figures(1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with verona/")
    parser.add_argument("--models", nargs="+", default=["journey"])
    parser.add_argument("--seeds", type=int, default=3, help="of the split by party")
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        case = verona(arguments.data, Path(scratch))
        for name in arguments.models:
            for seed in range(arguments.seeds):
                by_examples = later_days(case, name, seed)
                of_seed = [{"data": examples, "model": name} | row for examples, row in by_examples.items()]
                print_means(f"seed {seed}", of_seed)
                rows += of_seed
    print_means("later days", rows)


if __name__ == "__main__":
    main()
