"""What the page's tests do again and again."""

from contextlib import contextmanager

import psutil
from playwright.sync_api import expect

PHONE = {"viewport": {"width": 360, "height": 640}}


def pick(page, **files):
    expect(page.locator("#content")).to_be_visible()
    page.set_input_files("#files", [{"name": n, "mimeType": "image/png", "buffer": data} for n, data in files.items()])


def drawn(page, *selectors):
    for selector in selectors:
        expect(page.locator(selector)).to_have_js_property("complete", True)
        expect(page.locator(selector)).not_to_have_js_property("naturalWidth", 0)


def says(page, selector, text):
    expect(page.locator(selector)).to_contain_text(text)


@contextmanager
def frozen(server):
    """No reply comes meanwhile."""
    (process := psutil.Process(server.process.pid)).suspend()
    try:
        yield
    finally:
        process.resume()
