"""How far two leaks would lift the accuracy of `encdec`: splitting pairs at random, and feeding it the answers."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mobility_core.arrays import Ints, hash_rows
from mobility_core.errors import DataError
from mobility_core.evaluation.tally import Tally
from mobility_core.evaluation.translation import accuracies
from mobility_core.models.paired import Corpus, fit_translator, read_corpus
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.linking import Links, Pair
from mobility_core.traces.pairs import Pairs
from mobility_core.traces.split import TEST

LABEL = "AUDIT: rows marked `leaks` are inflated on purpose. No figure here promotes a model."
OWN, TRUTH = "its own outputs", "the true previous location"


def audit(
    dataset: Dataset, links: Links, pair: Pair, encdec_settings: Mapping[str, Any] | None, work: Path
) -> dict[str, Any]:
    """`label`, and `rows` of `split, model, fed, leaks`, the accuracies, and the shares seen in training.

    `split` is the data set's, `by user` or `by time`, or else `random pairs`. The models are fitted afresh in a
    folder under `work` and deleted, so none can be registered.
    """
    settings, everything = dataset.settings.split, links.read(pair)
    order = np.random.default_rng(settings.seed).permutation(len(everything))
    sizes = [max(1, round(share * len(order))) for share in (settings.test, settings.validation)]
    test, validation, train = (everything[part] for part in np.split(order, np.cumsum(sizes)))
    if not len(train):
        raise DataError(f"{len(order):,} pairs are too few to audit. Add data, or lower split.test.")
    splits = {
        f"by {settings.by}": (read_corpus(dataset, links, pair), links.read(pair, TEST), False),
        "random pairs": (Corpus(train, validation, lambda: train.target), test, True),
    }

    rows = []
    work.mkdir(parents=True, exist_ok=True)
    for split, (corpus, test, leaks) in splits.items():
        seen = {
            "targets_seen_in_training": _share_among(_identity(test), _identity(corpus.train)),
            "paths_seen_in_training": _share_among(test.target, corpus.train.target),
        }
        with tempfile.TemporaryDirectory(prefix=".audit-", dir=work) as folder:
            models = {
                name: fit_translator(name, dataset, corpus, pair, chosen, Path(folder) / name).model
                for name, chosen in (("marginal", None), ("mt", None), ("hs", None), ("encdec", encdec_settings))
            }
        answers = {(name, OWN): model.translate(test.sources)[0] for name, model in models.items()}
        answers["encdec", TRUTH] = models["encdec"].fed_the_truth(test)[0]
        for (name, fed), paths in answers.items():
            values = {(name, metric): value for metric, value in accuracies(paths, test).items()}
            row = {"split": split, "model": name, "fed": fed, "leaks": leaks or fed == TRUTH}
            rows.append(row | Tally.of(test.user, {}, values).summary(name) | seen)
    return {"label": LABEL, "pair": list(pair), "rows": rows}


def _identity(pairs: Pairs) -> Ints:
    """Whose window each target is, and when."""
    return np.column_stack([pairs.partner, pairs.step])


def _share_among(rows: Ints, others: Ints) -> float:
    return round(float(np.isin(hash_rows(rows), hash_rows(others)).mean()), 6)
