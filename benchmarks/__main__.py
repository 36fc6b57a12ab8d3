"""Time each job beside its rival, each benchmark in a process of its own. All the data is simulated."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from tabulate import tabulate

from benchmarks.timing import run

BENCHMARKS = {
    "preparation": "preparation.preparation",
    "reading": "reading.reading",
    "statistics": "visitor_counts.statistics",
    "training": "networks.training",
    "scoring": "networks.scoring",
    "linking": "translation.linking",
    "baselines": "translation.baselines",
    "hmm": "translation.hmm",
    "encdec": "translation.encdec",
    "markov": "counting.markov",
    "gyration": "counting.gyration",
    "paper_sizes": "networks.paper_sizes",
}
PIPELINES = {
    "demo": "pipeline.demo",
    "tenfold": "pipeline.tenfold",
    "paper_volume": "pipeline.paper_volume",
    "year": "operation.year",
    "delivery": "operation.delivery",
}


if __name__ == "__main__":
    known = BENCHMARKS | PIPELINES
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(known)}; by default those that have a rival")
    parser.add_argument("--quick", action="store_true", help="tiny inputs, to check that the benchmarks work")
    arguments, rows = parser.parse_args(), []
    if unknown := set(arguments.names) - set(known):
        parser.error(f"there is no benchmark {unknown.pop()}")
    for name in arguments.names or BENCHMARKS:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            found = pool.submit(run, known[name], arguments.quick).result()
        print(tabulate(found, "keys"), end="\n\n", flush=True)
        rows += found
    if different := [row["work"] for row in rows if row["same result"] is False]:
        sys.exit(f"The results differ from the rival's in: {'; '.join(different)}")
