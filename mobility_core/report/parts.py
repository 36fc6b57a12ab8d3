"""The parts of the page. A chapter holds cards, and a card shows one table or one figure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class TableCell:
    text: str
    detail: str = ""  # in smaller type, below the text
    best: bool = False  # the best figure of a comparison is bold
    model: str = ""  # shows this model's colour
    share: float | None = None  # shows a bar of this length, from 0 to 1


@dataclass(frozen=True)
class HtmlTable:
    """A table as it is shown. The first cell of a row is its heading."""

    head: Sequence[str]
    rows: Sequence[Sequence[TableCell]]
    foot: Sequence[Sequence[TableCell]] = ()


@dataclass(frozen=True, kw_only=True)
class Card:
    """A table or a figure, with its caption and its downloads. With neither, it says that there is nothing to show."""

    name: str  # of its files, without the ending
    title: str
    note: str  # below the title
    sample: str  # what it was worked out from, such as `13,067 test examples`
    data: pd.DataFrame  # its CSV file
    table: HtmlTable | None = None
    figure: Figure | None = None
    interactive: Mapping[str, Any] | None = None  # what page.js needs to put an interactive map in the figure's place
    wide: bool = False  # takes both columns of the page


@dataclass(frozen=True, kw_only=True)
class Chapter:
    name: str  # its anchor in the page
    title: str
    paragraphs: Sequence[str]  # before the cards
    cards: Sequence[Card]
