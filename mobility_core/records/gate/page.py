"""A gate's results as one page that opens offline."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from mobility_core.files import atomic_write
from mobility_core.records.gate.checks import CheckReport

TEMPLATE = "page.html"
MAX_MESSAGES = 50  # of one check


def write_page(path: Path, title: str, summary: str, reports: Sequence[CheckReport]) -> None:
    import jinja2

    template = jinja2.Template(Path(__file__).with_name(TEMPLATE).read_text("utf-8"), autoescape=True)
    by_table: dict[str, list[CheckReport]] = {}
    for report in reports:
        by_table.setdefault(report.table, []).append(report)
    failures = [report for report in reports if report.status == "failed"]
    flags = [report for report in reports if report.status == "flagged"]
    page = template.render(
        title=title,
        summary=summary,
        statuses=Counter(report.status for report in reports),
        problems=[*failures, *flags],
        by_table=by_table,
        most=MAX_MESSAGES,
    )
    with atomic_write(path) as draft:
        draft.write_text(page, encoding="utf-8")
