import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

import hmmx

AWKWARD_STEPS = hmmx.Indices([0, 1])


class Page(HTMLParser):
    """The tags, attributes and text that a browser would find."""

    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = [], {}, ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(attrs)

    def handle_data(self, data):
        self.text += data


def as_html(markdown):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)


def names(model):
    return [*model.states[:-1], "</script>\\x1b[2J\\n", *model.emissions.symbols]


def test_terminal_controls_are_written_out(awkward):
    text = str(hmmx.explain(awkward, AWKWARD_STEPS))
    assert "\x1b" not in text
    assert all(name in text for name in names(awkward))


@pytest.mark.parametrize("method", ["both", "enumerate", "viterbi", "filter", "baum-welch"])
@pytest.mark.parametrize("render", [lambda s: s.to_html(), lambda s: as_html(s.to_markdown())])
def test_names_add_no_markup(awkward, method, render):
    emissions = awkward.emissions.replace(symbols="xy")
    plain = hmmx.HMM(["1/6"] * 6, [["1/6"] * 6] * 6, emissions, states="ABCDEF")
    page, control = (Page(render(hmmx.explain(m, AWKWARD_STEPS, method))) for m in (awkward, plain))
    assert page.tags == control.tags
    assert page.attributes.keys() == control.attributes.keys()
    assert all(name in page.text for name in names(awkward))


def test_markdown_has_the_working_and_real_tables(weather):
    page = Page(as_html(hmmx.explain(weather, "Play Study").to_markdown()))
    assert "α₂(Sunny) = (0.42×0.7 + 0.04×0.4) × 0.2 = 0.062" in page.text
    assert page.tags.count("table") == 3


def test_a_notebook_gets_the_whole_page_in_a_frame(awkward):
    solution = hmmx.explain(awkward, AWKWARD_STEPS)
    frame = Page(solution._repr_html_())
    assert (frame.tags, frame.attributes["srcdoc"]) == (["iframe"], solution.to_html())


def test_latex_is_mathematics_with_names_as_text(weather):
    latex = hmmx.explain(weather.replace(start=["1/3", "2/3"]), "Play").to_latex(standalone=False)
    assert r"\alpha _{1}(\text{Sunny}) = \tfrac{1}{3}" in latex
    assert "documentclass" not in latex


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs LaTeX and Poppler"
)
def test_latex_compiles_and_prints_names_as_typed(awkward, tmp_path):
    ending = hmmx.HMM([1], [[0.9]], hmmx.Gaussian([0], [1]), end=[0.1])
    first = hmmx.explain(awkward, AWKWARD_STEPS, "viterbi")
    others = [hmmx.explain(ending, [50, None], method) for method in ("both", "enumerate")]
    others += [hmmx.explain(ending, [1, 2], path=[0, 0]), first.check([[0.1] * 6])]
    others += [hmmx.explain(ending, [-1, 2], "filter")]
    others += [hmmx.explain(ending, hmmx.Sequences([[-1, 2], [3]]), "baum-welch")]
    others += [hmmx.explain(awkward, AWKWARD_STEPS, "baum-welch")]
    parts = "".join(each.to_latex(standalone=False) for each in others)
    source = first.to_latex().replace(r"\end{document}", parts + r"\end{document}")
    (tmp_path / "all.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "all.tex"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    printed = subprocess.check_output(["pdftotext", "all.pdf", "-"], cwd=tmp_path, text=True)
    assert all(name in printed for name in names(awkward))
