"""The report: one page that needs nothing else, and beside it each table as CSV and each figure as SVG."""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template

from mobility_core.execution.sql import connect
from mobility_core.files import atomic_write
from mobility_core.report.chapters.crowds import crowds_chapter
from mobility_core.report.chapters.data import data_chapter
from mobility_core.report.chapters.next_location import headline_card, next_location_chapters
from mobility_core.report.chapters.translation import translation_chapter
from mobility_core.report.figures import figure_style, to_svg
from mobility_core.report.inputs import ReportInputs
from mobility_core.report.maps.counts import count_visitors
from mobility_core.report.maps.places import MappedPlaces
from mobility_core.report.overview import overview
from mobility_core.report.parts import Card, Chapter
from mobility_core.scoring.output import write_query

_GZIP_LEVEL = 4  # of the data inside the page: a middle level, for speed


def write_report(inputs: ReportInputs, folder: Path) -> Path:
    """Write `index.html`, `tables/` and `figures/` in the folder. Returns the page."""
    places = MappedPlaces(inputs)
    with figure_style():
        headline = headline_card(inputs.next_location)
        chapters = _chapters(inputs, places)
        cards = [headline]
        for chapter in chapters:
            cards += chapter.cards
        figures = {card.name: to_svg(card.figure, inputs.footer(card.sample)) for card in cards if card.figure}
    _write_figures(figures, folder / "figures")
    tables = _write_tables(cards, folder / "tables")
    html = _template().render(
        style="page.css",
        script="page.js",
        inputs=inputs,
        overview=overview(inputs),
        headline=headline,
        chapters=chapters,
        figures=figures,
        tables=tables,
        map_background=places.background_for_script(),
        model_styles=inputs.next_location.styles,
    )
    page = folder / "index.html"
    with atomic_write(page) as draft:
        draft.write_text(html, encoding="utf-8")
    return page


def _chapters(inputs: ReportInputs, places: MappedPlaces) -> list[Chapter]:
    translated_groups: set[str] = set()
    for task in inputs.translations:
        translated_groups.update(task.pair or ())
    counts = count_visitors(inputs.dataset, translated_groups, inputs.horizon, inputs.min_count)
    chapters = [data_chapter(inputs, places), crowds_chapter(inputs, places, counts)]
    chapters += next_location_chapters(inputs)
    for task in inputs.translations:
        chapters.append(translation_chapter(inputs, task, places, counts))
    return chapters


def _write_figures(figures: Mapping[str, bytes], folder: Path) -> None:
    with atomic_write(folder) as draft:
        draft.mkdir()
        for name, svg in figures.items():
            (draft / f"{name}.svg").write_bytes(svg)


def _write_tables(cards: Sequence[Card], folder: Path) -> dict[str, bytes]:
    """Returns each file's bytes by its card's name. The page holds them unparsed, for its download buttons."""
    with atomic_write(folder) as draft, connect(folder.parent) as db:
        for card in cards:
            db.register("source", card.data)
            write_query(db, "FROM source", draft / f"{card.name}.csv")
    return {card.name: (folder / f"{card.name}.csv").read_bytes() for card in cards}


def _template() -> Template:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"base64": _base64, "gzip": _gzip, "json": _json}
    return environment.get_template("page.html")


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _gzip(content: bytes) -> bytes:
    """Without a time stamp, so that the same report gives the same page."""
    return gzip.compress(content, compresslevel=_GZIP_LEVEL, mtime=0)


def _json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()
