import io
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from scipy import sparse, stats

import hmmx
from hmmx import plot
from hmmx.plot.style import colours

STICKY = {"start": [0.5, 0.5], "transitions": [[0.9, 0.1], [0.2, 0.8]]}
LETTERS = hmmx.Categorical([[0.7, 0.3], [0.1, 0.9]], symbols="ab")
NORMAL = hmmx.Gaussian([0, 4], [1, 2])
FAMILIES = {
    "categorical": LETTERS,
    "gaussian": hmmx.Gaussian([[0, 1], [2, 3]], covariances=[[[1, 0.5], [0.5, 1]]] * 2),
    "poisson": hmmx.Poisson([0, 1e6]),
    "bernoulli": hmmx.Bernoulli([0.1, 0.8]),
    "multinomial": hmmx.Multinomial([[0.2, 0.3, 0.5], [0.6, 0.2, 0.2]]),
    "negative binomial": hmmx.NegativeBinomial([2, 20], [1, 5]),
    "student": hmmx.StudentT([0, 5], [1, 1], [1, 4]),
    "gamma": hmmx.Gamma([0.5, 3], [1, 2], zero_masses=[0.9, 0]),
    "von mises": hmmx.VonMises([0, 3], [1, 5]),
    "mixture": hmmx.Mixture([[0.5, 0.5]] * 2, [hmmx.Columns({"x": NORMAL, "y": LETTERS})] * 2),
    "columns": hmmx.Columns({"letter": LETTERS, "size": NORMAL}),
}


def words(figure):
    """Each piece of text in the saved picture."""
    picture = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(picture, format="svg")
    return {each.text for each in ElementTree.fromstring(picture.getvalue()).findall(".//{*}text")}


def curves(axes):
    [lines] = (each for each in axes.collections if isinstance(each, LineCollection))
    return [segment.T for segment in lines.get_segments()]


def is_under(area, x, y):
    return area.get_paths()[0].contains_point((x, y))


@pytest.mark.parametrize("filtered", [False, True])
def test_dots_have_their_states_colours_above_the_probabilities(regimes, filtered):
    x, years = [0.2, 3.6, 9.0, None, 11.0, -1.0], [1990, 1991, 1992, 1995, 1996, 1999]
    data, _, bottom = plot.states(regimes, x, time=years, filtered=filtered).axes
    probabilities = regimes.filter(x) if filtered else regimes.smooth(x)
    path = probabilities.argmax(axis=1) if filtered else regimes.viterbi(x).indices
    [dots] = data.collections
    assert dots.get_offsets().tolist() == [
        [t, v] if v else [None] * 2 for t, v in zip(years, x, strict=True)
    ]
    np.testing.assert_allclose(dots.get_facecolors()[:, :3], colours(2)[path])
    low, high = bottom.collections
    for year, (share, _) in zip(years, probabilities, strict=True):
        assert is_under(low, year, share - 1e-6) or share < 1e-6
        assert not is_under(low, year, share + 1e-6)
        assert is_under(high, year, 0.999)
    assert low.zorder > high.zorder


def test_a_long_series_keeps_its_outlier_in_a_small_picture(regimes):
    x = np.random.default_rng(0).normal(np.repeat([0, 10], 500_000))
    x[[5, 750_000]] = np.nan, 40
    figure = plot.states(regimes, x)
    [raster] = figure.axes[0].collections
    [column] = np.flatnonzero(raster.get_array()[-1, :, 3])
    left, right = raster.get_coordinates()[0, column : column + 2, 0]
    assert left < 750_000 < right
    np.testing.assert_allclose(raster.get_array()[-1, column, :3], colours(2)[1])
    picture = io.BytesIO()
    figure.savefig(picture, format="svg")
    assert picture.tell() < 1_000_000


def test_long_symbols_are_drawn_as_their_frequencies():
    model = hmmx.HMM(**STICKY, emissions=LETTERS)
    rows = plot.states(model, "aaab" * 2000).axes[0].collections
    a, b = (np.subtract(*row.get_coordinates()[..., 1]) for row in rows)
    np.testing.assert_allclose(a / b, 3)


def test_sequences_lie_end_to_end_under_their_names(regimes):
    frame = pd.DataFrame({"id": ["u", "v", "u", "v", "v"], "depth": [0, 9, 1, 10, 11]})
    figure = plot.states(regimes, hmmx.Sequences.from_frame(frame, by="id"))
    assert {"u", "v", "depth", "low", "high"} <= words(figure)
    assert [line.get_xdata()[0] for line in figure.axes[-1].lines] == [1.5]


def test_dates_and_a_figure_of_ones_own(regimes):
    own = Figure(layout="constrained")
    top, bottom = own.subfigures(2)
    days = pd.Series(pd.date_range("2001-01-01", periods=4, freq="YS"), name="day")
    assert plot.states(regimes, [0, 1, 9, 10], time=days, figure=top) is own
    plot.transitions(regimes, figure=bottom)
    assert {"2002", "day", "0.98"} <= words(own)


@pytest.mark.parametrize("name", FAMILIES)
def test_every_family_can_be_drawn(name):
    model = hmmx.HMM(**STICKY, emissions=FAMILIES[name])
    x = [[3, 1, 0], [0, 2, 5]] if name == "multinomial" else model.sample(40, rng=0).observations
    assert len(plot.states(model, x).axes) == model.emissions.n_features + 2
    for figure in (plot.emissions(model), plot.emissions(model, x)):
        figure.draw_without_rendering()
        assert len(figure.axes) == (1 if name == "multinomial" else model.emissions.n_features)
        assert all(axes.has_data() for axes in figure.axes)


def test_precomputed_scores_have_states_but_no_distribution():
    model = hmmx.HMM(**STICKY, emissions=hmmx.Precomputed(), states="AB")
    assert "score of B" in words(plot.states(model, [[-1, -np.inf], [-3, -1]]))
    with pytest.raises(hmmx.HMMError, match="no distribution"):
        plot.emissions(model)


def test_curves_are_each_states_marginal_density():
    model = hmmx.HMM(**STICKY, emissions=FAMILIES["gaussian"])
    for axes, means in zip(plot.emissions(model).axes, [(0, 2), (1, 3)], strict=True):
        for (points, heights), mean in zip(curves(axes), means, strict=True):
            np.testing.assert_allclose(heights, stats.norm.pdf(points, mean))
            assert np.trapezoid(heights, points) > 0.99


def test_a_mixture_is_weighted_and_a_narrow_peak_is_not_missed():
    parts = [hmmx.Gaussian([0], [1e4]), hmmx.Gaussian([50], [1e-6])]
    model = hmmx.HMM([1], [[1]], hmmx.Mixture([[0.75, 0.25]], parts))
    [(_, heights)] = curves(plot.emissions(model).axes[0])
    assert heights.max() == pytest.approx(0.25 * stats.norm.pdf(0, scale=1e-3), rel=0.01)


def test_with_data_each_curve_has_its_states_share(regimes):
    figure = plot.emissions(regimes, [0, -1, 1, 10, None])
    areas = [np.trapezoid(heights, points) for points, heights in curves(figure.axes[0])]
    np.testing.assert_allclose(areas, [0.75, 0.25], atol=0.01)


def test_bars_are_the_probabilities():
    bars = plot.emissions(hmmx.HMM(**STICKY, emissions=LETTERS)).axes[0].patches
    np.testing.assert_allclose([bar.get_height() for bar in bars], [0.7, 0.3, 0.1, 0.9])


def test_a_family_that_cannot_be_sampled_takes_its_range_from_data():
    class Laplace(hmmx.Emissions):
        n_states = 2

        def log_density(self, encoded):
            return -abs(encoded - [0, 3]) - np.log(2)

    model = hmmx.HMM(**STICKY, emissions=Laplace())
    (points, _), _ = curves(plot.emissions(model, [-1.5, 0.2, 3.1, 4.5]).axes[0])
    np.testing.assert_allclose(points[[0, -1]], [-1.5, 4.5], atol=0.05)
    with pytest.raises(hmmx.HMMError, match="give data"):
        plot.emissions(model)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_an_arrow_for_each_possible_move(form):
    moves = form([[0.99987, 0.00013], [0, 0.75]])
    figure = plot.transitions(hmmx.HMM([1, 0], moves, LETTERS, end=[0, 0.25]))
    assert sum(isinstance(each, FancyArrowPatch) for each in figure.axes[0].patches) == 3
    assert {"0.99987", "0.00013", "0.75", "start 1", "end 0.25"} <= words(figure)


def test_thousands_of_states():
    count = 20_000
    ring = sparse.eye_array(count, k=1) + sparse.eye_array(count, k=1 - count)
    model = hmmx.HMM(np.full(count, 1 / count), ring, hmmx.Poisson(np.ones(count)))
    image = plot.transitions(model).axes[0].images[0].get_array()
    assert image.shape == (300, 300)
    assert (image[0, 0], image[-1, 0], image.mask[0, -1]) == (1, 1, True)
    [shading] = plot.states(model, [1, 2]).axes[-1].collections
    np.testing.assert_allclose(shading.get_array().sum(axis=0), 1)


def test_names_stay_text():
    names = ["$1 to $5", r"_a\$^", r"$\nonsense$", "<b>&"]
    letters = hmmx.Categorical([[0.5, 0.5]] * 2, symbols=names[2:])
    emissions = hmmx.Columns({"$x$": letters, "$y$": NORMAL})
    model = hmmx.HMM(**STICKY, emissions=emissions, states=names[:2])
    rows = [[names[2], 0.5], [names[3], 4.0]]
    x = hmmx.Sequences({"$s$": rows, "t": rows})
    assert {*names, "$x$", "$y$", "$s$", "$t$"} <= words(plot.states(model, x, time_label="$t$"))
    assert {*names, "$x$", "$y$"} <= words(plot.emissions(model))
    assert {*names[:2]} <= words(plot.transitions(model))
    assert "pseudo-residual of $y$" in words(plot.residuals(model, x))


def test_residuals_of_a_standard_normal_are_the_data():
    model = hmmx.HMM([1], [[1]], hmmx.Gaussian([0], [1]))
    x = np.tile([1.0, -1.0], 4)
    series, quantiles, lags = plot.residuals(model, hmmx.Sequences([x, x])).axes
    np.testing.assert_allclose(series.collections[0].get_offsets()[:, 1], [*x, *x])
    normal, ordered = quantiles.collections[0].get_offsets().T
    np.testing.assert_allclose(normal, stats.norm.ppf((np.arange(16) + 0.5) / 16))
    np.testing.assert_allclose(ordered, np.repeat([-1, 1], 8))
    # No pair straddles the two sequences: 14 of them at lag 1, and 12 at lag 2.
    np.testing.assert_allclose([bar.get_height() for bar in lags.patches], [-14 / 16, 12 / 16])


def test_history_shows_each_update_and_whether_the_fit_converged(regimes):
    fit = hmmx.fit([0, 1, 2, 4, 5, 7, 9, 12], regimes, max_iter=3, tol=0)
    figure = plot.history(fit)
    level, gain = (axes.lines[0].get_ydata() for axes in figure.axes)
    np.testing.assert_array_equal(level, fit.history)
    np.testing.assert_allclose(gain[1:], np.diff(fit.history))
    assert figure.get_suptitle().startswith("Not converged")


@pytest.mark.parametrize("x", [[1.0], [None], [None] * 3000, [2.0] * 3000])
def test_the_dullest_data(regimes, x):
    for draw in (plot.states, plot.residuals):
        figure = draw(regimes, x)
        figure.draw_without_rendering()
        assert figure.axes[0].get_xlim() == (-0.5, len(x) - 0.5)
    assert len(curves(plot.emissions(regimes, x).axes[0])) == 2


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([], {}, "no observations"),
        ([1, 2], {"time": [1]}, "1 values, but there are 2 steps"),
        ([1, 2], {"time": [2, 1]}, "does not at index 1"),
        ([1, 2], {"time": ["a", "b"]}, "numbers or dates"),
        ([1, 2], {"names": ["a", "b"]}, "2 names"),
        ([1, 2], {"names": ["flow"], "columns": ["flw"]}, "Did you mean 'flow'"),
    ],
)
def test_bad_input_is_named(regimes, x, options, message):
    with pytest.raises(hmmx.HMMError, match=message):
        plot.states(regimes, x, **options)


def test_without_matplotlib_there_is_a_one_line_hint():
    script = "import sys; sys.modules['matplotlib'] = None; import hmmx; hmmx.plot"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stderr.splitlines()[-1].endswith("pip install 'hmmx[plot]'")


def test_thousands_of_values_are_still_solid_dots(regimes):
    [dots] = plot.states(regimes, regimes.sample(5000, rng=0).observations).axes[0].collections
    assert len(dots.get_offsets()) == 5000


def test_every_chromosome_is_named(regimes):
    lengths = {f"chr{n}": 260 - 9 * n for n in range(1, 25)}
    x = hmmx.Sequences({name: np.zeros(length) for name, length in lengths.items()})
    assert words(plot.states(regimes, x)) >= lengths.keys()


def test_long_names_that_begin_alike_stay_apart(regimes):
    model = regimes.replace(states=[f"a market whose volatility is {n}" for n in ("low", "high")])
    assert {text[-4:] for text in words(plot.transitions(model)) if text} >= {" low", "high"}


@pytest.mark.parametrize(("backend", "is_left_open"), [("inline", False), ("qtagg", True)])
def test_a_notebook_is_not_left_a_second_copy_to_show(regimes, monkeypatch, backend, is_left_open):
    figure = plot.transitions(regimes)
    monkeypatch.setattr(matplotlib, "get_backend", lambda: backend)
    figure._repr_mimebundle_(include=None, exclude=None)
    assert matplotlib.pyplot.fignum_exists(figure.number) == is_left_open


DAYS = pd.date_range("2024-03-11", periods=4, name="day")
LEVELS = [0.2, 9.0, 11.0, -1.0]


@pytest.mark.parametrize("draw", [plot.states, plot.residuals])
@pytest.mark.parametrize(
    "x",
    [
        pd.Series(LEVELS, DAYS),
        pd.DataFrame({"level": LEVELS}, DAYS.to_period()),
        pd.DataFrame({"day": DAYS, "level": LEVELS}),
        pd.DataFrame({"day": DAYS.strftime("%d/%m/%Y"), "level": LEVELS}),
        pl.DataFrame({"level": LEVELS, "day": list(DAYS.date)}),
        hmmx.Sequences.from_frame(
            pd.DataFrame({"id": list("aabb"), "day": DAYS, "x": LEVELS}), "id"
        ),
    ],
)
def test_the_dates_of_a_series_or_frame_are_used_unasked(regimes, draw, x):
    figure = draw(regimes, x)
    along = figure.axes[0].collections[0].get_offsets()[:, 0]
    np.testing.assert_array_equal(along, matplotlib.dates.date2num(DAYS))
    assert "day" in words(figure)


def test_dates_that_repeat_or_compete_leave_the_axis_in_steps(regimes):
    two = pd.DataFrame({"sent": DAYS, "received": DAYS, "level": LEVELS})
    assert "step" in words(plot.states(regimes.replace(columns="level"), two))
    assert "step" in words(plot.states(regimes, pd.Series(LEVELS, DAYS[[0, 0, 1, 1]])))


@pytest.mark.parametrize("kind", ["states", "emissions", "residuals", "transitions"])
def test_a_fit_is_drawn_as_its_model(kind, regimes):
    x = regimes.sample(60, rng=0).observations
    fit, data = hmmx.fit(x, regimes, max_iter=1), () if kind == "transitions" else (x,)

    def pixels(given):
        canvas = getattr(plot, kind)(given, *data).canvas
        canvas.draw()
        return np.asarray(canvas.buffer_rgba())

    assert np.array_equal(pixels(fit), pixels(fit.model))
    with pytest.raises(hmmx.HMMError, match="an HMM or a Fit, not a ndarray"):
        pixels(x)
