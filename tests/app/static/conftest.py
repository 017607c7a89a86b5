import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import program

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package", params=["chromium", "firefox"])
def browser(request):
    with sync_playwright() as playwright:
        if request.param == "chromium":
            yield playwright.chromium.launch(executable_path=program("chromium"))
        else:
            yield playwright.firefox.launch(channel="moz-firefox", executable_path=program("firefox-esr"))


@pytest.fixture
def visit(browser):
    """Opens a page, and afterwards checks that it raised nothing and asked no one else for anything."""
    faults, contexts = [], []

    def open_(server, path="/", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on(
            "console",
            lambda message: "Content" in message.text and "Security" in message.text and faults.append(message.text),
        )
        page.on("request", lambda r: r.url.startswith((server.url, "blob:", "data:")) or faults.append(r.url))
        assert "default-src 'none'" in page.goto(server.url + path).headers["content-security-policy"]
        return page

    yield open_
    for context in contexts:
        context.close()
    assert faults == []
