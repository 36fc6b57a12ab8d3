"""Each model's colour, marker and description. A model that is new to the catalog needs no line here."""

from dataclasses import dataclass

from mobility_core.models.catalog import CATALOG

# Okabe and Ito's palette for colour-blind readers, and then Paul Tol's muted one
_NETWORKS = ("#0072B2", "#D55E00", "#332288", "#000000")
_BASELINES = (
    *("#8C8C8C", "#CC79A7", "#009E73", "#E69F00", "#56B4E9"),
    *("#DDCC77", "#882255", "#117733", "#AA4499", "#999933", "#44AA99", "#CC6677"),
)
_MARKERS = {True: "oD*h", False: "xv^s<>PXp+d1"}  # of networks and of baselines
DATA = "#2B5566"  # of whatever is no model
GROUPS = ("#5D3A9B", "#C98A00")  # of the two groups of a pair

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
class Look:
    colour: str
    marker: str
    network: bool
    description: str


def looks() -> dict[str, Look]:
    """In the catalog's order, each model takes the next colour and marker of its kind."""
    chosen: dict[str, Look] = {}
    for name, entry in CATALOG.items():
        number = sum(look.network == entry.network for look in chosen.values())
        colours, markers = _NETWORKS if entry.network else _BASELINES, _MARKERS[entry.network]
        colour, marker = colours[number % len(colours)], markers[number % len(markers)]
        description = _DESCRIPTIONS.get(name, "a network" if entry.network else "a baseline")
        chosen[name] = Look(colour, marker, entry.network, description)
    return chosen
