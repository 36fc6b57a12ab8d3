"""The report's colours, and each model's colour, marker and description. A new model needs no line here."""

from dataclasses import dataclass
from itertools import cycle

from mobility_core.models.catalog import CATALOG

INK = "#1c2630"  # of text
MUTED = "#5a6672"  # of text and lines that matter less
NEUTRAL = "#c3cad1"  # of a bar that favours neither of two models
DATA_COLOUR = "#2B5566"  # of whatever is no model
GROUP_COLOURS = ("#5D3A9B", "#C98A00")  # of the two groups of a pair

# From Okabe and Ito's palette for colour-blind readers, and then from Paul Tol's muted one
_NETWORK_COLOURS = ("#0072B2", "#D55E00", "#332288", "#000000")
_BASELINE_COLOURS = (
    "#8C8C8C",
    "#CC79A7",
    "#009E73",
    "#E69F00",
    "#56B4E9",
    "#DDCC77",
    "#882255",
    "#117733",
    "#AA4499",
    "#999933",
    "#44AA99",
    "#CC6677",
)

# Each character is one of Matplotlib's markers
_NETWORK_MARKERS = "oD*h"
_BASELINE_MARKERS = "xv^s<>PXp+d1"

_DESCRIPTIONS = {
    "stay": "predicts no move",
    "pmm": "the visitor's own earlier moves",
    "gmm": "everyone's moves from this place",
    "vgmm": "the longest path seen in training",
    "lstm": "the paper's network",
    "journey": "a network over the whole trip",
    "marginal": "the commonest place at each step",
    "cp": "copies the source",
    "hs": "the most similar training pair",
    "mt": "the most travelled path",
    "hmm": "a hidden Markov model",
    "encdec": "the paper's encoder–decoder",
}


@dataclass(frozen=True)
class ModelStyle:
    colour: str
    marker: str
    description: str


def model_styles() -> dict[str, ModelStyle]:
    """In the catalog's order, each model takes the next colour and marker of its kind."""
    for_networks = zip(cycle(_NETWORK_COLOURS), cycle(_NETWORK_MARKERS))
    for_baselines = zip(cycle(_BASELINE_COLOURS), cycle(_BASELINE_MARKERS))
    styles = {}
    for name, entry in CATALOG.items():
        colour, marker = next(for_networks if entry.network else for_baselines)
        kind = "a network" if entry.network else "a baseline"
        styles[name] = ModelStyle(colour=colour, marker=marker, description=_DESCRIPTIONS.get(name, kind))
    return styles
