"""Take the README's picture of a report: `python benchmarks/report_picture.py reports/index.html docs/report.png`.

It shows the first screen above the crowd map, and needs Chromium on the PATH.
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

ONLY = """
    section:not(#crowds-by-hour), section > :is(h2, .lead), section .card:not(#exhibit-crowds), footer { display: none }
    section { margin: 16px 0 }
"""


def main(report: Path, picture: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 800}, device_scale_factor=1.5)
        page.goto(report.resolve().as_uri())
        page.wait_for_selector("body[data-ready]")
        page.add_style_tag(content=ONLY)
        page.screenshot(path=picture, full_page=True)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
