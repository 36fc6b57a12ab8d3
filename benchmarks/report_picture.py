"""Take the README's picture of a report: `python benchmarks/report_picture.py reports/index.html docs/report.png`.

It shows the first screen above the crowd map, and needs Chromium on the PATH.
"""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

HIDE_THE_REST = """
    section:not(#crowds-by-hour), section > :is(h2, .lead), section .card:not(#exhibit-crowds), footer { display: none }
    section { margin: 16px 0 }
"""


def take_picture(report: Path, picture: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 800}, device_scale_factor=1.5)
        page.goto(report.resolve().as_uri())
        page.wait_for_selector("body[data-ready]")
        page.add_style_tag(content=HIDE_THE_REST)
        page.screenshot(path=picture, full_page=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("picture", type=Path)
    arguments = parser.parse_args()
    take_picture(arguments.report, arguments.picture)


if __name__ == "__main__":
    main()
