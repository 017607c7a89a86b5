"""The page while things change or fail around it."""

from playwright.sync_api import expect

from tests.app.static.steps import drawn, frozen, pick, says
from tests.pictures import flat
from tests.support import CAT, COFFEE, free_port, put, serve

RED = flat("red")


def enter_key(page, key):
    page.fill("#key", key)
    page.press("#key", "Enter")


def test_nothing_of_the_last_model_or_picture_stays_while_replies_are_awaited(tmp_path, visit):
    with serve(tmp_path) as server:
        page = visit(server)
        pick(page, cat=CAT)
        drawn(page, "#heat", "#channels", "#top-k img")
        page.press("#threshold", "End")
        with frozen(server):
            pick(page, coffee=COFFEE)
            says(page, "#filename", "coffee")
            assert page.locator("#verdict, #heat, #channels, #frame").filter(visible=True).count() == 0
            page.select_option("#model", "classic")
            says(page, "#quality", "Loading")
            pick(page, late=CAT)
            expect(page.locator("#pictures .answer")).to_have_text(["…"] * 3)
            assert page.locator("#matrix, #top-k img").count() == 0
            assert "%" not in page.text_content("#trade-off") + page.text_content("#overview")
        share = server.post("/classify?model=classic", content=CAT).json()["probabilities"]["cat"]
        says(page, "#bars button[value=cat]", f"{share:.1%}")
        for _ in range(2):
            expect(page.locator("#model")).to_have_value("classic")
            expect(page.locator("#threshold-value")).to_have_text("0.99")
            page.reload()


def test_a_model_that_is_replaced_or_removed_shows(tmp_path, colour_model, visit):
    (folder := tmp_path / "models").mkdir()
    put(colour_model().read_bytes(), folder / "mine.onnx")
    with serve(tmp_path, model=f"classic,{folder}") as server:
        page = visit(server, "/#model=mine")
        pick(page, red=RED)
        expect(page.locator("#verdict")).to_have_text("red")
        put(colour_model(["rouge", "vert", "bleu"]).read_bytes(), folder / "mine.onnx")
        expect(page.locator("#verdict")).to_have_text("rouge")
        expect(page.locator("#version")).to_have_text(server.get("/models").json()["models"][1]["version"])
        (folder / "mine.onnx").unlink()
        says(page, "#trouble", "“mine” is not being served, so this is “classic”")


def test_it_outlasts_a_restart_and_a_change_of_key(tmp_path, colour_model, visit):
    arguments = ["--port", free_port(), "--model", colour_model()]
    with serve(tmp_path, *arguments) as server:
        page = visit(server)
        says(page, "#classes", "red")
    pick(page, red=RED)
    says(page, "#trouble", "The server cannot be reached")
    with serve(tmp_path, *arguments):
        expect(page.locator("#verdict")).to_have_text("red")
        expect(page.locator("#trouble")).to_be_hidden()
    with serve(tmp_path, *arguments, api_key="clé"):
        enter_key(page, "“clé”")
        says(page, "#trouble", "without the quotes")
        assert "Authorization:" not in page.locator("#notices").text_content()
    enter_key(page, "clé")
    says(page, "#trouble", "The server cannot be reached")
    expect(page.locator("#key-form")).to_be_visible()
    with serve(tmp_path, *arguments, api_key="clé"):
        expect(page.locator("#key-form")).to_be_hidden()
        page.reload()  # as after Back from the API link
        expect(page.locator("#key-form")).to_be_visible()
        expect(page.locator("#trouble")).to_be_hidden()


def test_a_503_passes_by_itself_and_a_failed_plot_takes_nothing_with_it(server, visit):
    page = visit(server)
    page.route("**/classify?*", lambda route: route.fulfill(status=503, body="busy"))
    page.route("**/top-k.png?*", lambda route: route.fulfill(status=500, json={"detail": "No plot."}))
    page.select_option("#model", "classic")
    pick(page, cat=CAT)
    says(page, "#answer", "The server is busy or restarting. Trying again")
    says(page, "#top-k", "No plot.")
    says(page, "#quality", "Its best guess is right for")
    drawn(page, "#confidence img")
    page.unroute_all()
    expect(page.locator("#verdict")).to_be_visible()
    page.click("#top-k-retry")
    drawn(page, "#top-k img")
