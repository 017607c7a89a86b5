"""The web page and /docs, in headless Chromium."""

import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.pictures import flat
from tests.support import CAT, CAT_FILE, COFFEE, program, serve

HTML = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a page, and afterwards checks that it raised nothing and asked no one else for anything."""
    faults, contexts = [], []

    def open_(server, path="/", **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        page.on("request", lambda r: r.url.startswith((server.url, "blob:", "data:")) or faults.append(r.url))
        assert "default-src 'none'" in page.goto(server.url + path).headers["content-security-policy"]
        return page

    yield open_
    for context in contexts:
        context.close()
    assert faults == []


def pick(page, **files):
    page.set_input_files("#files", [{"name": n, "mimeType": "image/png", "buffer": data} for n, data in files.items()])


def drawn(page, selector):
    expect(page.locator(selector)).to_have_js_property("complete", True)
    expect(page.locator(selector)).not_to_have_js_property("naturalWidth", 0)


def test_an_example_by_keyboard_then_every_section(server, visit):
    page = visit(server)
    expect(page.locator("#classes")).to_contain_text("airplane")
    for _ in range(4):
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#verdict")).to_have_text("cat")
    expect(page.locator("#bars li")).to_have_count(10)
    for image in [
        "#heat",
        "#channels",
        "#filters",
        "[data-plot=confusion]",
        "[data-plot=top-k]",
        "[data-plot=confidence]",
    ]:
        drawn(page, image)
    page.locator("#bars button[value=dog]").press("Enter")
    expect(page.locator("#why-caption")).to_contain_text("“dog”")

    page.select_option("#model", "classic")
    expect(page.locator("#layer-title")).to_have_text("1 of 18: normalize")
    page.press("#next", "Enter")
    expect(page.locator("#layer-facts")).to_contain_text("10 × 32 × 32")  # noqa: RUF001
    page.press("#layer", "End")
    expect(page.locator("#layer-title")).to_have_text("18 of 18: softmax")
    expect(page.locator("#scores li")).to_have_count(10)


def test_many_pictures_the_slider_and_errors_on_a_dark_phone(server, visit):
    page = visit(server, viewport={"width": 360, "height": 700}, color_scheme="dark", is_mobile=True, has_touch=True)
    pick(page, coffee=COFFEE, cat=CAT, paper=b"%PDF-1.4")
    expect(page.locator("#pictures span")).to_have_text(["unknown", "cat", "error"])
    expect(page.locator("#meaning")).to_contain_text("any of its classes")
    expect(page.locator("#photograph")).to_be_visible()
    drawn(page, "#channels")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(16, 18, 24)"
    page.press("#threshold", "Home")
    expect(page.locator("#trade-off")).to_contain_text("100.0% of pictures of its classes get an answer")
    expect(page.locator("#verdict")).not_to_have_text("unknown")
    expect(page.locator("#curl")).to_contain_text("/classify?threshold=0")
    page.click("#pictures li:last-child button")
    expect(page.locator("#meaning")).to_contain_text("This is a PDF document")


@pytest.mark.parametrize(
    "event",
    ["new DragEvent('drop', {dataTransfer: data})", "new ClipboardEvent('paste', {clipboardData: data})"],
)
def test_dropping_and_pasting(server, visit, event):
    page = visit(server)
    page.evaluate(f"""async () => {{
        const data = new DataTransfer();
        data.items.add(new File([await (await fetch('static/cat.jpg')).blob()], 'mine.jpg'));
        dispatchEvent({event});
    }}""")
    expect(page.locator("#verdict")).to_have_text("cat")


def test_a_key_another_model_and_names_that_look_like_code(tmp_path, colour_model, visit):
    name = f"{HTML}'; touch hacked; $(touch hacked).png"
    (tmp_path / name).write_bytes(flat("red"))
    with serve(tmp_path, api_key="secret", model=colour_model([HTML, "$b$", "c"])) as server:
        page = visit(server)
        for key in ("wrong", "secret"):
            page.fill("#key", key)
            page.press("#key", "Enter")
            expect(page.locator("#trouble")).to_be_visible(visible=key == "wrong")
        pick(page, **{name: flat("red")})
        expect(page.locator("#verdict")).to_have_text(HTML)
        expect(page.locator("#filename")).to_have_text(name)
        expect(page.locator("#quality")).to_contain_text("never been evaluated")
        drawn(page, "#heat")
        assert page.locator("img[src=x]").count() == 0
        script = f"TENFOLD_API_KEY=secret; {page.text_content('#curl')} --noproxy '*'"
        assert HTML in subprocess.run(["sh", "-c", script], capture_output=True, text=True, cwd=tmp_path).stdout
    assert not (tmp_path / "hacked").exists()


@pytest.mark.parametrize("operation", ["classify_classify_post", "classify_batch_classify_batch_post"])
def test_the_reference_has_a_working_file_picker(server, visit, operation):
    page = visit(server, "/docs")
    (block := page.locator(f"#operations-classify-{operation}")).click()
    block.locator("input[type=file]").set_input_files(CAT_FILE)
    block.get_by_role("button", name="Execute").click()
    expect(block.locator(".live-responses-table")).to_contain_text('"label": "cat"')
