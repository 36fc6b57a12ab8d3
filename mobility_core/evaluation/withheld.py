"""Translation from start locations where, as far as the models know, the two groups never met."""

import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mobility_core.arrays import Ints
from mobility_core.errors import DataError
from mobility_core.evaluation.tally import Tally
from mobility_core.evaluation.translation import accuracies
from mobility_core.models.catalog import entry
from mobility_core.models.paired import Corpus, fit_translator, read_corpus
from mobility_core.models.store import fit_and_save
from mobility_core.privacy import suppress
from mobility_core.traces.dataset import Dataset
from mobility_core.traces.linking import Links, Pair
from mobility_core.traces.split import TEST

_EVERY = 4  # one start location in this many is withheld


def withheld_starts(
    dataset: Dataset,
    links: Links,
    pair: Pair,
    model_settings: Mapping[str, Mapping[str, Any] | None],
    work: Path,
    min_count: int,
) -> dict[str, Any]:
    """`rows` of `model` and its accuracies on the test pairs from the withheld starts, for each translator named.

    Each is fitted afresh. One that learns from linked pairs gets none from those starts. One that learns from traces
    gets no step of the source group there, so it cannot find the meetings either. The target group's own steps stay.
    """
    corpus, test = read_corpus(dataset, links, pair), links.read(pair, TEST)
    starts = (
        pd.Series(corpus.train.source[:, 0]).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    )
    withheld: Ints = starts.index.to_numpy()[1::_EVERY]  # from busy ones to rare ones
    train, validation = (pairs[~np.isin(pairs.source[:, 0], withheld)] for pairs in (corpus.train, corpus.validation))
    test = test[np.isin(test.source[:, 0], withheld)]
    if not (len(test) and len(validation)):
        raise DataError(
            f"{pair[0]} and {pair[1]} meet at {len(starts):,} locations in training, too few to withhold some and "
            "still validate and test. Add data, or remove the study."
        )

    def fit_to_traces(model: Any, run: Any) -> None:
        traces = dataset.training_traces()
        hidden = np.repeat(traces.group == test.groups[0], traces.lengths) & np.isin(traces.location, withheld)
        model.fit(traces.where(~hidden), run)

    rows, users = [], len(np.unique(test.user))
    work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".withheld-", dir=work) as folder:
        for name in filter(lambda name: entry(name).translates, model_settings):
            settings, out = model_settings[name], Path(folder) / name
            if entry(name).per_pair:
                saved = fit_translator(name, dataset, Corpus(train, validation, corpus.travelled), pair, settings, out)
            else:
                saved = fit_and_save(name, dataset, settings, out, fit_to_traces)
            metrics = accuracies(saved.model.translate(test.sources)[0], test)
            tally = Tally.of(test.user, {}, {(name, metric): value for metric, value in metrics.items()})
            rows.append({"model": name, **tally.summary(name)})
    table = pd.DataFrame(rows).assign(users=users)
    table = suppress(table, "users", min_count, also=list(table.columns.difference(["model", "users"])))
    figures = json.loads(table.to_json(orient="records"))
    return {"pair": list(pair), "starts": len(starts), "withheld_starts": len(withheld), "rows": figures}
