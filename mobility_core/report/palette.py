"""The report's colours, and each model's colour, marker and description. A new model needs no line here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import cycle

from mobility_core.models.catalog import Entry

INK = "#1c2630"  # of text
MUTED = "#5a6672"  # of text and lines that matter less
NEUTRAL = "#c3cad1"  # of a bar that favours neither of two models
DATA_COLOUR = "#2B5566"  # of whatever is no model
GROUP_COLOURS = ("#5D3A9B", "#C98A00")  # of the two groups of a pair


@dataclass(frozen=True)
class ModelStyle:
    colour: str
    marker: str  # one of Matplotlib's
    description: str
    is_bold: bool = False  # a network's line is thicker than a baseline's


# These look the same in every report. The colours are from Okabe and Ito's palette for colour-blind readers, and from
# Paul Tol's.
_KNOWN_STYLES = {
    "stay": ModelStyle("#8C8C8C", "x", "predicts no move"),
    "pmm": ModelStyle("#CC79A7", "v", "the visitor's own earlier moves"),
    "gmm": ModelStyle("#009E73", "^", "everyone's moves from this place"),
    "vgmm": ModelStyle("#E69F00", "s", "the longest path seen in training"),
    "revisit": ModelStyle("#44AA99", "+", "everyone's moves, and returns to earlier places"),
    "trees": ModelStyle("#882255", "p", "gradient-boosted trees"),
    "lstm": ModelStyle("#0072B2", "o", "the paper's network"),
    "journey": ModelStyle("#D55E00", "D", "a network over the whole trip"),
    "marginal": ModelStyle("#56B4E9", "<", "the commonest place at each step"),
    "cp": ModelStyle("#DDCC77", ">", "copies the source"),
    "hs": ModelStyle("#999933", "P", "the most similar training pair"),
    "mt": ModelStyle("#117733", "X", "the most travelled path"),
    "hmm": ModelStyle("#AA4499", "d", "a hidden Markov model"),
    "encdec": ModelStyle("#332288", "*", "the paper's encoder–decoder"),
}
_SPARE_COLOURS = ("#000000", "#EE3377", "#33BBEE", "#663333", "#99AA00", "#6699CC")
_SPARE_MARKERS = "h128H"  # one fewer than the colours, so that the two repeat together only after thirty models


def model_styles(entries: Mapping[str, Entry]) -> dict[str, ModelStyle]:
    """The styles of the known models, and of these. One that is not known takes the next spare colour and marker."""
    styles = dict(_KNOWN_STYLES)
    spare = zip(cycle(_SPARE_COLOURS), cycle(_SPARE_MARKERS))
    for name, entry in entries.items():
        if name not in styles:
            colour, marker = next(spare)
            kind = "network" if entry.network else "model"
            styles[name] = ModelStyle(colour, marker, description=f"a {kind} of the class {entry.class_name}")
        styles[name] = replace(styles[name], is_bold=entry.network)
    return styles
