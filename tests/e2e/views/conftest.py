"""One headless Chromium for all the tests of index.html."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from kernelgrid.views import html


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ("chromium", "google-chrome", "chromium-browser")))
    path = next(found, None) or pytest.fail("these tests need Chromium or Chrome on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. Its page may log no error, and fetch nothing."""
    trouble = []

    def show(report, fragment="", **options):
        path = tmp_path / "index.html"
        path.write_text("".join(html.render(report)))
        page = browser.new_page(offline=True, **options)
        for event in ("pageerror", "console", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda r: r.url.startswith(path.as_uri()) or trouble.append(r.url))
        page.goto(path.as_uri() + fragment)
        return page

    yield show
    for context in browser.contexts:
        context.close()
    assert trouble == []
