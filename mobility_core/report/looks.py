"""Each model's colour, marker and description. A model that is new to the catalog needs no line here."""

from dataclasses import dataclass

from mobility_core.models.catalog import CATALOG

# Okabe and Ito's palette for colour-blind readers, with some of Paul Tol's
_NETWORKS = ("#0072B2", "#D55E00", "#000000", "#332288")
_BASELINES = ("#8C8C8C", "#CC79A7", "#009E73", "#E69F00", "#56B4E9", "#882255", "#999933", "#44AA99")
_MARKERS = {True: "oD*h", False: "xv^s<>PX"}  # of networks and of baselines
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
    """In the catalog's order, each model takes the first colour and marker that no model of the same task has."""
    chosen: dict[str, Look] = {}
    for name, entry in CATALOG.items():
        rivals = [
            look
            for other, look in chosen.items()
            if (entry.predicts and CATALOG[other].predicts) or (entry.translates and CATALOG[other].translates)
        ]
        colour = min(_NETWORKS if entry.network else _BASELINES, key=[look.colour for look in rivals].count)
        marker = min(_MARKERS[entry.network], key=[look.marker for look in rivals].count)
        description = _DESCRIPTIONS.get(name, "a network" if entry.network else "a baseline")
        chosen[name] = Look(colour, marker, entry.network, description)
    return chosen
