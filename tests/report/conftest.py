import shutil

import pytest


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("There is no chromium on the PATH.")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a copy of a report, alone in its folder. The test fails on any error, dialog or request."""
    context, trouble, copy = browser.new_context(offline=True), [], tmp_path / "alone.html"

    def visit(file, width=1280):
        shutil.copyfile(file, copy)
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 720})
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda happening: trouble.append(str(happening)))
        own = (copy.as_uri(), "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(own) or trouble.append(request.url))
        page.goto(copy.as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield visit
    context.close()
    assert not trouble
