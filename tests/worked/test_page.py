"""The HTML page, driven in a real browser."""

import shutil

import pytest

import hmmx

# Without these, Chromium tries to reach its maker's servers at every start.
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs Chromium on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser):
    """An offline page that must neither raise an error nor ask for another file."""
    page, troubles = browser.new_page(offline=True), []
    for event in ("pageerror", "request", "dialog"):
        page.on(event, lambda trouble: troubles.append(trouble))
    yield page
    page.close()
    assert not troubles


def lit(page):
    return set(page.eval_on_selector_all(".lit", "parts => parts.map(part => part.id)"))


def style(page, selector, name):
    return page.eval_on_selector(selector, f"element => getComputedStyle(element).{name}")


def test_buttons_and_keys_step_through_the_cells(page, weather):
    page.set_content(hmmx.explain(weather, "Play Study").to_html())
    steps = [
        (lambda: page.click("#next"), "α1(Rainy) = 0.4 × 0.1 = 0.04"),
        (
            lambda: page.keyboard.press("ArrowRight"),
            "α2(Sunny) = (0.42×0.7 + 0.04×0.4) × 0.2 = 0.062",
        ),
        (lambda: page.click("#back"), "α1(Rainy) = 0.4 × 0.1 = 0.04"),
        (lambda: page.keyboard.press("End"), "P(O) = 0.062 + 0.045 = 0.107"),
        (lambda: page.keyboard.press("ArrowRight"), "P(O) = 0.062 + 0.045 = 0.107"),
        (
            lambda: page.keyboard.press("ArrowLeft"),
            "α2(Rainy) = (0.42×0.3 + 0.04×0.6) × 0.3 = 0.045",
        ),
        (lambda: page.click("#first"), "α1(Sunny) = 0.6 × 0.7 = 0.42"),
    ]
    for act, expected in steps:
        act()
        assert page.inner_text("#current .worked") == expected


def test_a_cell_lights_the_edges_and_terms_that_make_it(page, weather):
    page.set_content(hmmx.explain(weather, "Play Study", "both").to_html())
    page.click("#t2s0")
    assert lit(page) == {"t1s0", "t1s1", "t1s0-t2s0", "t1s1-t2s0"}
    assert page.locator("#labels text").all_text_contents() == ["0.7", "0.4"]
    term = '#current .worked .term[data-colour="1"]'
    assert page.inner_text(term) == "0.04×0.4"
    assert style(page, term, "color") == style(page, "#t1s1-t2s0", "stroke")
    assert style(page, term, "color") != style(page, "#t1s0-t2s0", "stroke")
    page.hover(term)
    assert lit(page) == {"t1s1", "t1s1-t2s0"}

    page.click("#t1s1")  # its β is the next equation to make it
    assert lit(page) == {"t2s0", "t2s1", "t1s1-t2s0", "t1s1-t2s1"}


def test_viterbi_ends_with_the_best_path_lit(page, weather):
    page.set_content(hmmx.explain(weather, "Play Work", "viterbi").to_html())
    page.keyboard.press("End")
    assert lit(page) == {"none-t1s0", "t1s0", "t1s0-t2s1", "t2s1"}


def test_a_phone_keeps_the_chosen_cell_in_view_without_a_wide_page(page, awkward):
    page.set_viewport_size({"width": 360, "height": 740})
    page.set_content(hmmx.explain(awkward, hmmx.Indices([0, 1] * 3)).to_html())
    for key in ("End", "ArrowLeft"):
        page.keyboard.press(key)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    cell, window = (page.locator(each).bounding_box() for each in (".node.chosen", "#window"))
    assert window["x"] <= cell["x"] <= window["x"] + window["width"] - cell["width"]
    assert page.locator("#states div").all_text_contents()[:3] == ["<b>", "50%_a", "a|b"]


def test_light_and_dark(page, weather):
    page.set_content(hmmx.explain(weather, "Play").to_html())
    for scheme, is_light in (("light", True), ("dark", False)):
        page.emulate_media(color_scheme=scheme)
        paper, ink = (style(page, "body", name) for name in ("backgroundColor", "color"))
        reds = [int(colour.removeprefix("rgb(").split(",")[0]) for colour in (paper, ink)]
        assert (reds[0] - reds[1] > 150) if is_light else (reds[1] - reds[0] > 150)


def test_two_solutions_in_one_notebook_step_apart(page, weather):
    page.set_content(hmmx.explain(weather, "Play Study")._repr_html_() * 2)
    first, second = page.frames[1:]
    first.click("#next")
    assert [each.inner_text("#position") for each in (first, second)] == ["2 of 5", "1 of 5"]
