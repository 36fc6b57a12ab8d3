"""A study of how far two leaks would lift `encdec`: splitting the pairs at random, and feeding it the answers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mobility_core.arrays import Ints, hash_rows
from mobility_core.errors import DataError
from mobility_core.evaluation.bootstrap import rounded
from mobility_core.evaluation.translation import summarize_translations
from mobility_core.files import scratch_folder
from mobility_core.models.paired import Corpus, fit_translator, read_corpus
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.links import Links
from mobility_core.traces.pairs import Pairs
from mobility_core.traces.settings import Pair, Split
from mobility_core.traces.split import TEST

LABEL = "AUDIT: rows marked `leaks` are inflated on purpose. No figure here promotes a model."

# What a model is fed as the previous location while it translates
FED_OWN_OUTPUTS = "its own outputs"
FED_THE_TRUTH = "the true previous location"

_BASELINES = ("marginal", "mt", "hs")  # fitted with their default settings


class _AuditedSplit(NamedTuple):
    """One way to divide the pairs into those that models learn from and those that test them."""

    name: str
    corpus: Corpus
    test: Pairs
    leaks: bool


def audit(
    dataset: Dataset, links: Links, pair: Pair, encdec_settings: Mapping[str, Any] | None, work: Path
) -> dict[str, Any]:
    """`label`, `pair`, and `rows` of `split, model, fed, leaks`, the accuracies, and the shares seen in training.

    `split` is the data set's, such as `by party`, or else `random pairs`. The models are fitted afresh in a
    folder under `work` and deleted, so none can be registered.
    """
    leaky_split = _split_at_random(links.read(pair), dataset.settings.split)
    fair_split = _AuditedSplit(
        name=f"by {dataset.settings.split.by}",
        corpus=read_corpus(dataset, links, pair),
        test=links.read(pair, TEST),
        leaks=False,
    )
    model_settings = dict.fromkeys(_BASELINES) | {"encdec": encdec_settings}
    rows = []
    for split in (fair_split, leaky_split):
        models = _fit_models(dataset, split.corpus, pair, model_settings, work)
        for name, model in models.items():
            paths, _ = model.translate(split.test.sources)
            rows.append(_row(split, name, FED_OWN_OUTPUTS, paths))
        paths_given_the_truth, _ = models["encdec"].teacher_forced(split.test)
        rows.append(_row(split, "encdec", FED_THE_TRUTH, paths_given_the_truth))
    return {"label": LABEL, "pair": list(pair), "rows": rows}


def _split_at_random(pairs: Pairs, settings: Split) -> _AuditedSplit:
    """This leaks, since one target window serves many pairs, which then fall on both sides."""
    order = np.random.default_rng(settings.seed).permutation(len(pairs))
    test_size = max(1, round(settings.test * len(pairs)))
    validation_size = max(1, round(settings.validation * len(pairs)))
    test_rows, validation_rows, train_rows = np.split(order, [test_size, test_size + validation_size])
    if not len(train_rows):
        raise DataError(f"{len(pairs):,} pairs are too few to audit. Add data, or lower split.test.")
    train = pairs[train_rows]
    corpus = Corpus(train, pairs[validation_rows], lambda: train.target)
    return _AuditedSplit(name="random pairs", corpus=corpus, test=pairs[test_rows], leaks=True)


def _fit_models(
    dataset: Dataset, corpus: Corpus, pair: Pair, model_settings: Mapping[str, Mapping[str, Any] | None], work: Path
) -> dict[str, Any]:
    """The fitted models in memory. Their files are already deleted."""
    with scratch_folder("audit", work) as folder:
        return {
            name: fit_translator(name, dataset, corpus, pair, settings, folder / name).model
            for name, settings in model_settings.items()
        }


def _row(split: _AuditedSplit, model: str, fed: str, paths: Ints) -> dict[str, Any]:
    train = split.corpus.train
    return {
        "split": split.name,
        "model": model,
        "fed": fed,
        "leaks": split.leaks or fed == FED_THE_TRUTH,
        **summarize_translations(model, paths, split.test),
        "targets_seen_in_training": _share_among(_target_identity(split.test), _target_identity(train)),
        "paths_seen_in_training": _share_among(split.test.target, train.target),
    }


def _target_identity(pairs: Pairs) -> Ints:
    """(pairs, 2) whose window each target is, and the step at which it starts."""
    return np.column_stack([pairs.partner, pairs.step])


def _share_among(rows: Ints, others: Ints) -> float:
    """The share of the rows that are also rows of `others`."""
    return rounded(np.isin(hash_rows(rows), hash_rows(others)).mean())
