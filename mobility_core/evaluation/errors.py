"""Tables of how models go wrong. Each starts as a table of sums, so that those of the shards add up."""

import numpy as np
import pandas as pd

from mobility_core.arrays import Bools, Floats, Ints
from mobility_core.evaluation.bootstrap import count_users, rounded
from mobility_core.evaluation.strata import binned, from_codes
from mobility_core.privacy import publish

CONFIDENCE_BINS = 10
_CALIBRATION_DECIMALS = 3

# The edges of the bins, as multiples of the resolution. At the paper's 2 km they are those of its figures 6 and 7.
_ERROR_EDGES = (2.5, 5, 10, 25, 50)
_DIFFERENCE_EDGES = (-50, -10, -2.5, 2.5, 10, 50)


def calibration(model: str, confidence: Floats, hit: Bools, user: Ints) -> pd.DataFrame:
    """By the probability of the first answer: the `users`, the `examples`, their total `confidence`, and the `hits`."""
    bins = np.minimum(confidence * CONFIDENCE_BINS, CONFIDENCE_BINS - 1).astype(int)
    table = pd.DataFrame(
        {
            "model": model,
            "bin": range(CONFIDENCE_BINS),
            "users": count_users(user, bins, CONFIDENCE_BINS),
            "examples": np.bincount(bins, minlength=CONFIDENCE_BINS),
            "confidence": np.bincount(bins, weights=confidence, minlength=CONFIDENCE_BINS),
            "hits": np.bincount(bins, weights=hit, minlength=CONFIDENCE_BINS),
        }
    )
    return table.set_index(["model", "bin"])


def published_calibration(sums: pd.DataFrame, min_count: int) -> pd.DataFrame:
    """`model, bin, users, examples`, with the mean `probability` and the `accuracy`, from the sums of `calibration`."""
    table = sums[["users", "examples"]].assign(
        probability=sums["confidence"] / sums["examples"], accuracy=sums["hits"] / sums["examples"]
    )
    table = table.round(_CALIBRATION_DECIMALS).reset_index()
    return publish(table, min_count, counts=["examples"], figures=["probability", "accuracy"])


def calibration_error(bins: pd.DataFrame) -> float:
    """The expected gap between the first answer's probability and how often that answer is right."""
    gaps = (bins["confidence"] - bins["hits"]).abs()
    return rounded(gaps.sum() / bins["examples"].sum())


def shared_misses(
    model: str, baseline: str, top: int, model_km: Floats, baseline_km: Floats, user: Ints, resolution_km: float
) -> pd.DataFrame:
    """Three histograms of the examples that both miss, from each one's error in its `top` answers.

    The series `model` and `rival` are the errors of the model and of the baseline. The series `difference` is by how
    much the baseline is farther off. The series `all` has one bin, with all of these examples.
    """
    both_miss = (model_km > 0) & (baseline_km > 0)
    model_km = model_km[both_miss]
    baseline_km = baseline_km[both_miss]
    error_edges = [resolution_km * multiple for multiple in _ERROR_EDGES]
    difference_edges = [resolution_km * multiple for multiple in _DIFFERENCE_EDGES]
    histograms = {
        "all": from_codes(np.zeros(len(model_km), int), ["all"]),
        "model": binned(model_km, error_edges, " km"),
        "rival": binned(baseline_km, error_edges, " km"),
        "difference": binned(baseline_km - model_km, difference_edges, " km"),
    }
    rows = []
    for series, bins in histograms.items():
        users = count_users(user[both_miss], bins.codes, len(bins.categories))
        for (label, examples), bin_users in zip(bins.value_counts().items(), users, strict=True):
            rows.append({"series": series, "bin": label, "users": bin_users, "examples": examples})
    table = pd.DataFrame(rows).assign(model=model, rival=baseline, top=top)
    return table.set_index(["model", "rival", "top", "series", "bin"])


def published_misses(sums: pd.DataFrame, min_count: int) -> pd.DataFrame:
    """`model, rival, top, series, bin, users, examples`, from the sums of `shared_misses`."""
    return publish(sums.reset_index(), min_count, counts=["examples"])
