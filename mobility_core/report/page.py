"""The report: one page that needs nothing else, and beside it each table as CSV and each figure as SVG."""

import base64
import gzip
import json
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mobility_core.execution.sql import connect
from mobility_core.files import atomic_write
from mobility_core.report import charts, data, next_location, studies, translation
from mobility_core.report.exhibit import Chapter, Exhibit
from mobility_core.report.findings import Findings
from mobility_core.report.looks import looks
from mobility_core.report.maps import Maps
from mobility_core.report.overview import overview
from mobility_core.scoring.output import write_query


def write_report(findings: Findings, folder: Path) -> Path:
    """Write `index.html`, `tables/` and `figures/` in the folder. Returns the page."""
    maps = Maps(findings)
    with charts.style():
        summary, chapters = next_location.headline(findings.tasks[0]), _chapters(findings, maps)
        exhibits = [summary, *(exhibit for chapter in chapters for exhibit in chapter.exhibits)]
        figures = _write_figures(exhibits, findings.simulated, folder / "figures")
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"base64": _base64, "gzip": _gzip, "json": _json}
    page = templates.get_template("page.html").render(
        overview(findings),
        style="page.css",
        script="page.js",
        findings=findings,
        summary=summary,
        chapters=chapters,
        figures=figures,
        tables=_write_tables(exhibits, folder / "tables"),
        ground=maps.ground(),
        looks=looks(),
    )
    with atomic_write(folder / "index.html") as draft:
        draft.write_text(page, encoding="utf-8")
    return folder / "index.html"


def _chapters(findings: Findings, maps: Maps) -> list[Chapter]:
    crowds = [maps.crowds(), *studies.of_crowds(findings)]
    return [
        data.chapter(findings, maps.locations()),
        Chapter("crowds-by-hour", "Crowds", "Where visitors are through the day, as the records show it.", crowds),
        next_location.chapter(findings, findings.tasks[0]),
        *(
            translation.chapter(findings, task, task.pair, maps.onward(task, task.pair))
            for task in findings.tasks
            if task.pair
        ),
    ]


def _write_figures(exhibits: list[Exhibit], simulated: str, folder: Path) -> dict[str, bytes]:
    figures = {
        exhibit.name: charts.svg(exhibit.figure, ". ".join(filter(None, (simulated, exhibit.sample))))
        for exhibit in exhibits
        if exhibit.figure
    }
    with atomic_write(folder) as draft:
        draft.mkdir()
        for name, figure in figures.items():
            (draft / f"{name}.svg").write_bytes(figure)
    return figures


def _write_tables(exhibits: list[Exhibit], folder: Path) -> dict[str, bytes]:
    with atomic_write(folder) as draft, connect(folder.parent) as db:
        for exhibit in exhibits:
            db.register("source", exhibit.data)
            write_query(db, "FROM source", draft / f"{exhibit.name}.csv")
    return {exhibit.name: (folder / f"{exhibit.name}.csv").read_bytes() for exhibit in exhibits}


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _gzip(content: bytes) -> bytes:
    return gzip.compress(content, 4, mtime=0)


def _json(value: Any) -> bytes:
    return json.dumps(value, separators=(",", ":"), allow_nan=False).encode()
