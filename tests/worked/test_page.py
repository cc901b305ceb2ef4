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
    page.click("#t2s0 :text('α')")
    assert lit(page) == {"t1s0", "t1s1", "t1s0-t2s0", "t1s1-t2s0"}
    assert page.locator("#window text").all_text_contents() == ["0.7", "0.4"]
    term = '#current .worked .term[data-colour="1"]'
    assert page.inner_text(term) == "0.04×0.4"
    assert style(page, term, "color") == style(page, "#t1s1-t2s0", "stroke")
    assert style(page, term, "color") != style(page, "#t1s0-t2s0", "stroke")
    page.hover(term)
    assert lit(page) == {"t1s1", "t1s1-t2s0"}

    page.click("#t1s1 :text('β')")
    assert lit(page) == {"t2s0", "t2s1", "t1s1-t2s0", "t1s1-t2s1"}


def test_viterbi_shows_its_winners_and_its_best_path_throughout(page, weather):
    page.set_content(hmmx.explain(weather, "Play Work", "viterbi").to_html())
    assert page.locator(".node.best").evaluate_all("all => all.map(n => n.id)") == ["t1s0", "t2s1"]
    assert "back-pointer" in page.inner_text("#legend")
    page.click("#t2s1")
    assert page.inner_text("#current .worked .winner") == "0.42×0.3"
    assert style(page, "#t1s0-t2s1", "strokeDasharray") == "none"
    assert style(page, "#t1s1-t2s1", "strokeDasharray") != "none"
    page.keyboard.press("End")
    assert lit(page) == {"none-t1s0", "t1s0", "t1s0-t2s1", "t2s1"}


# Clicks each number of the trellis and of the tables, and then each equation, and lists the faults.
CLICK_EVERYTHING = r"""() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const faults = [];
  const valueOf = (text) => {
    const [top, bottom] = text.match(/[-\d.e/]+$/)[0].split("/");
    return top / (bottom ?? 1);
  };
  const result = () => document.querySelector("#result .result");
  const isOnScreen = (element) => {
    const box = element.getBoundingClientRect();
    return [box.left + 2, box.right - 2].every((x) =>
      element.contains(document.elementFromPoint(x, (box.top + box.bottom) / 2)));
  };
  const numbers = all(".node button, td [data-opens]");
  for (const target of [...numbers, ...all("main .equation")]) {
    const text = target.textContent;
    target.scrollIntoView({ block: "center", inline: "center" });
    target.click();
    if (text.startsWith("b ")) {
      const isOnAPath = document.querySelector(`main [data-at="${target.parentNode.id}"]`);
      if (isOnAPath && !target.closest(".node.lit")) faults.push(`no path through ${text}`);
    } else if (numbers.includes(target)) {
      const [wanted, shown] = [valueOf(text), valueOf(result().textContent)];
      const letter = text.match(/^(\p{L}) /u)?.[1] ?? "";
      const isSame = Math.abs(wanted - shown) <= 1e-3 * Math.abs(wanted);
      if (!isSame || !result().parentNode.textContent.startsWith(letter)) {
        faults.push(`${text} opened ${result().parentNode.textContent}`);
      }
    }
    if (!isOnScreen(result())) faults.push(`the result of ${text} is hidden`);
    const split = all("#stepper .number").filter((each) => each.getClientRects().length > 1);
    faults.push(...split.map((each) => `${each.textContent} is split`));
  }
  // Whatever the markup, no run of digits in the text may lie on two lines.
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; (node = texts.nextNode()); ) {
    for (const found of node.data.matchAll(/\d[\d.]*(e-?\d+|\/\d+)?/g)) {
      const range = new Range();
      range.setStart(node, found.index);
      range.setEnd(node, found.index + found[0].length);
      if (range.getClientRects().length > 1) faults.push(`${found[0]} is split`);
    }
  }
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page is too wide");
  return [numbers.length, faults];
}"""


@pytest.mark.parametrize("width", [360, 1280])
def test_every_number_opens_its_own_working_in_view_and_unbroken(page, width):
    page.set_viewport_size({"width": width, "height": 667})
    boxes, x = hmmx.example("boxes"), "red white red"
    methods = ["forward", "backward", "both", "enumerate", "viterbi", "filter", "smooth"]
    solutions = [hmmx.explain(boxes, x, method) for method in [*methods, "baum-welch"]]
    tiny = hmmx.HMM(["1/3", "2/3"], [[0.8, 0.1]] * 2, hmmx.Gaussian([0, 6], [1, 1]), end=[0.1] * 2)
    solutions += [
        hmmx.explain(boxes, x, path=[1, 2, 3]),
        hmmx.explain(tiny, hmmx.Sequences([[-1, 7], [0.5, 6]]), "baum-welch"),
    ]
    for solution in solutions:
        page.goto("about:blank")
        page.set_content(solution.to_html())
        clicked, faults = page.evaluate(CLICK_EVERYTHING)
        assert (clicked >= 9, faults) == (True, []), solution


@pytest.mark.parametrize(
    ("method", "length"), [("enumerate", 3), ("enumerate", 6), ("viterbi", 40)]
)
def test_a_path_is_in_view_from_start_to_end(page, weather, method, length):
    page.set_viewport_size({"width": 360, "height": 667})
    x = weather.sample(length, rng=0).observations
    page.set_content(hmmx.explain(weather, x, method).to_html())
    page.keyboard.press("End" if method == "viterbi" else "Home")
    boxes = [node.bounding_box() for node in page.locator(".node.lit").all()]
    assert len(boxes) == length
    assert all(0 <= box["x"] <= 360 - box["width"] for box in boxes)


def test_names_that_begin_alike_stay_apart(page, weather):
    page.set_viewport_size({"width": 360, "height": 667})
    states = [
        f"a region of the genome that has a GC content that is {end}" for end in ("high", "low")
    ]
    page.set_content(hmmx.explain(weather.replace(states=states), "Play").to_html())
    for label, end in zip(page.locator("#states bdi").all(), ("high", "low"), strict=True):
        assert label.inner_text().endswith(end)
        assert label.bounding_box()["width"] < 340


@pytest.mark.parametrize("key", ["Home", "End"])
def test_a_key_brings_the_stepper_back_into_view(page, weather, key):
    page.set_content(hmmx.explain(weather, "Play Study Work", "both").to_html())
    page.evaluate("scrollTo(0, 2000)")
    page.keyboard.press(key)
    assert 0 <= page.locator("#result").bounding_box()["y"] < 200


def test_a_printed_trellis_is_whole_and_not_faded(page, weather):
    page.set_viewport_size({"width": 700, "height": 1000})
    page.set_content(hmmx.explain(weather, ["Play"] * 12).to_html())
    page.emulate_media(media="print")
    boxes = [node.bounding_box() for node in page.locator(".node").all()]
    assert all(0 <= box["x"] <= 700 - box["width"] for box in boxes)
    assert style(page, "#t12s0 button", "color") == style(page, "body", "color")


def test_slips_stand_out_and_carried_is_explained(page, weather):
    verdict = hmmx.explain(weather, "Play Study").check([[0.52, 0.04], [0.076, 0.054]])
    page.set_content(verdict.to_html())
    assert page.locator("mark.slip").all_inner_texts() == ["0.52 SLIP"]
    assert style(page, "mark.slip", "backgroundColor") != style(
        page, "mark.carried", "backgroundColor"
    )
    assert "from an earlier wrong number" in page.inner_text("main")


def test_a_phone_keeps_the_chosen_cell_in_view_without_a_wide_page(page, awkward):
    page.set_viewport_size({"width": 360, "height": 740})
    page.set_content(hmmx.explain(awkward, hmmx.Indices([0, 1] * 3)).to_html())
    for key in ("End", "ArrowLeft"):
        page.keyboard.press(key)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    cell, window = (page.locator(each).bounding_box() for each in (".node.chosen", "#window"))
    assert window["x"] <= cell["x"] <= window["x"] + window["width"] - cell["width"]
    assert page.locator("#states bdi").all_text_contents()[:3] == ["<b>", "50%_a", "a|b"]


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
