"""What can be done with a model. Each use checks its answers for one `combinations.Pair`."""

import io
import pickle
from itertools import pairwise

import dask
import dask.bag
import numpy as np
import pandas as pd
from combinations import (
    ENDS,
    HAMILTON,
    MOVES,
    START,
    STATES,
    WEIGHTS,
    Chain,
    Pair,
    logit_start,
    markov,
    rows,
)
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp
from typer.testing import CliRunner

import hmmx
import hmmx.distributed
import hmmx.plot
from hmmx import Sequences
from hmmx.cli import app
from hmmx.transitions import Matrix

LABELS = [None, {"a", "b"}, "b", None, None]
TWO_UPDATES = {"max_iter": 2, "tol": 0}


def close(found, expected, tolerance=1e-9):
    assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def short_cases(pair):
    """Whole; with a gap; and with a gap and labels."""
    whole, with_gap = pair.table(5), pair.table(5, 1, gaps=[2])
    return [(whole, None), (with_gap, None), (pair.table(5, 3, gaps=[0]), LABELS)]


def to_fit(pair, count=3):
    """Sequences with gaps, then one of a single step and, if the model allows it, one of none."""
    tables = [pair.table(25, seed, gaps=[7]) for seed in range(count)] + [pair.table(1, 9)]
    return tables + [pair.table(0)] * (pair.model.end is None)


def steps_to_come(pair, x, steps):
    reads_covariates = set(pair.model.reads) - {"y"}
    return {column: x[column][steps] for column in ("z", "time")} if reads_covariates else None


def shares_of(indices, expected):
    drawn = np.eye(expected.shape[1])[np.reshape(indices, (-1, len(expected)))]
    assert_allclose(drawn.mean(axis=0), expected, atol=0.05)


def density_on(grid, model, x, step):
    """The chance of each value at one step, given the rest of x."""
    tables = [x | {"y": [*x["y"][:step], value, *x["y"][step + 1 :]]} for value in grid]
    logs = model.log_likelihood(Sequences(tables))
    return np.exp(logs - logsumexp(logs))


# Models with one more feature


def with_end(pair):
    is_plain = isinstance(pair.model.transition_part, Matrix)
    moves = {"transitions": MOVES * (1 - ENDS[:, None])} if is_plain else {}
    start = pair.model.start if pair.model.start_part.varies else START
    model, other = pair.model.replace(end=ENDS, start=start, **moves), Pair("end", pair.family_name)
    if start is not START:
        other.chain = Chain({}, markov(lambda x, t: moves["transitions"], logit_start, ENDS))
    close(model.log_likelihood(x := other.table(4)), other.log_likelihood(x))


def with_stationary_start(pair):
    """With nothing observed and the covariates steady, the states keep their first shares."""
    if (start := pair.chain.options.get("start")) == "~ z":
        hmmx.fit(pair.table(4), pair.model, start=start, stationary=True)
    model = pair.model.replace(start="stationary")
    shares = model.smooth(pair.table(4, gaps=range(4), dies=False) | {"z": np.ones(4)})
    close(shares, shares[[0] * 4])


def with_autoregression(pair):
    model = pair.model.replace(emissions=HAMILTON, columns="y")
    other = Pair(pair.chain_name, "ar")
    close(model.log_likelihood(x := other.table(4)), other.log_likelihood(x))


def in_a_mixture(pair):
    model, x = pair.model, pair.table(4)
    twins = hmmx.Mixture(WEIGHTS, [model.emissions] * 2)
    close(model.replace(emissions=twins).log_likelihood(x), pair.log_likelihood(x))


# Inference


def scoring(pair):
    model = pair.model
    for x, labels in short_cases(pair):
        expected = pair.log_likelihood(x, labels)
        for method in "auto", "backward":
            close(model.log_likelihood(x, method, labels=labels), expected)
        close(model.step_log_likelihoods(x, labels=labels).sum(), expected)


def decoding(pair):
    model = pair.model
    for x, labels in short_cases(pair):
        (states, pairs), (paths, joints) = pair.posteriors(x, labels), pair.joints(x, labels)
        close(model.smooth(x, labels=labels), states)
        close(model.smooth_pairs(x, labels=labels), pairs)
        both = model.forward(x, labels=labels).log + model.backward(x, labels=labels).log
        close(np.exp(both - logsumexp(joints)), states)
        shares_of(model.sample_paths(x, 2000, 0, labels=labels).indices, states)
        best = model.viterbi(x, labels=labels)
        close(best.indices, pair.owners[paths[joints.argmax()]])
        if labels is None:
            is_same = (pair.owners[paths] == best.indices).all(axis=1)
            close([best.log_joint, model.log_joint(x, best)], logsumexp(joints[is_same]))
        if model.end is None:
            so_far, _ = pair.posteriors(rows(x, slice(3)), labels and labels[:3])
            close(model.filter(x, labels=labels)[2], so_far[2])


def many_sequences(pair):
    model = pair.model
    tables = [pair.table(n, n) for n in (0, 4, 1, 0, 3, 2, 0) if n or model.end is None]
    many = Sequences(tables)
    close(model.log_likelihood(many), [pair.log_likelihood(x) if x["y"] else 0 for x in tables])
    assert list(model.viterbi(many)) == [model.viterbi(x) for x in tables]
    for method in model.smooth, model.filter, model.smooth_pairs:
        for found, x in zip(method(many), tables, strict=True):
            close(found, method(x))


def streams(pair):
    for x, labels in short_cases(pair):
        stream = pair.model.stream(lag=5)
        for start, stop in pairwise([0, 0, 1, 3, 3, 4, 5]):
            stream.update(rows(x, slice(start, stop)), labels=labels and labels[start:stop])
        close(stream.finish(), pair.posteriors(x, labels)[0])
        close(stream.log_likelihood, pair.log_likelihood(x, labels))


def best_paths(pair):
    for x, labels in short_cases(pair):
        joints = np.sort(pair.joints(x, labels)[1])[::-1][:4]
        found = pair.model.best_paths(x, 4, labels=labels)
        close([path.log_joint for path in found], joints[joints > -np.inf])


def path_probability(pair):
    x, path = pair.table(4, dies=False), [0, 0, 1, 1]
    found = pair.model.log_path_probability([pair.model.reported_states[n] for n in path])
    paths, _ = pair.joints(x)
    is_same = (pair.owners[paths] == path).all(axis=1)
    close(found, logsumexp(pair.chain.log_paths(paths, x)[is_same]))


def sampling(pair):
    model, unseen = pair.model, pair.table(4, gaps=range(4), dies=False)
    drawn = model.sample(4, 0, n_sequences=1500, covariates=steps_to_come(pair, unseen, slice(4)))
    assert min(drawn.indices.lengths) > 0
    if model.end is None:
        shares_of(drawn.indices.values, pair.posteriors(unseen)[0])
        assert np.isfinite(model.log_joint(drawn.observations, drawn.states)).all()


def forecasting(pair):
    model, x = pair.model, pair.table(5, gaps=[3, 4], dies=False)
    past, coming = rows(x, slice(3)), steps_to_come(pair, x, slice(3, 5))
    found = model.forecast(past, 2, covariates=coming, n_simulations=100)
    close(found.state_probabilities, pair.posteriors(x)[0][3:])
    drawn = model.sample(2, 0, after=past, n_sequences=1500, covariates=coming)
    shares_of(drawn.indices.values, found.state_probabilities)
    if pair.family.columns == {"y": "number"}:
        grid = np.linspace(-10, 20, 61)
        chances = density_on(grid, model, rows(x, slice(4)), 3)
        mean = chances @ grid
        close([found.mean[0], found.variance[0]], [mean, chances @ (grid - mean) ** 2], 1e-6)


def residuals(pair, given="past"):
    model, x = pair.model, pair.table(5)
    found = hmmx.pseudo_residuals(model, x, given)
    assert len(found) == 5
    if pair.family.columns == {"y": "number"} and (given == "others" or model.end is None):
        grid = x["y"][2] + (np.arange(-200, 200) + 0.5) / 15
        chances = density_on(grid, model, x if given == "others" else rows(x, slice(3)), 2)
        close(found[2], stats.norm.ppf(chances[:200].sum()), 2e-3)


def residuals_given_others(pair):
    residuals(pair, "others")


def worked_solutions(pair):
    x = pair.table(3)
    for method in "forward", "backward", "viterbi", "smooth":
        solution = hmmx.explain(pair.model, x, method=method)
        close(np.log(float(solution.likelihood)), pair.log_likelihood(x), 1e-4)
        assert str(solution)


# Copies


def copies(pair):
    model, x = pair.model, pair.table(5)
    twins = [pickle.loads(pickle.dumps(model)), model.replace(), model.rename("bca")]
    for name in "model.json", "model.toml":
        hmmx.save(model, name)
        twins.append(hmmx.load(name))
        assert str(twins[-1]) == str(model)
    for twin in [*twins, model.reorder("cab")]:
        close(twin.log_likelihood(x), model.log_likelihood(x))
    order = [twin.reported_states.index(name) for name in model.reported_states]
    close(twin.smooth(x)[:, order], model.smooth(x))


def commands(pair):
    def table_from(*arguments):
        result = CliRunner().invoke(app, [*arguments, "x.csv", "--by", "id"])
        assert result.exit_code == 0, result.stderr
        return None if arguments[0] == "fit" else pd.read_csv(io.StringIO(result.stdout))

    model, tables = pair.model, to_fit(pair)[:4]
    many = Sequences(tables)
    frames = [pd.DataFrame(x).assign(id=n) for n, x in enumerate(tables)]
    pd.concat(frames).to_csv("x.csv", index=False)
    hmmx.save(model, "m.json")
    scores = table_from("score", "-f", "csv", "m.json")
    close(scores["log_likelihood"], model.log_likelihood(many), 1e-6)
    states = table_from("decode", "-f", "csv", "m.json")["state"]
    assert list(states) == list(model.viterbi(many).states.values)
    table_from("fit", "--model", "m.json", "--max-iter=2", "--tol=0", "--no-errors", "-o", "f.json")
    expected = hmmx.fit(many, model, **TWO_UPDATES).log_likelihood
    close(hmmx.load("f.json").log_likelihood(many).sum(), expected, 1e-6)


# Fitting


def weights_and_labels(pair):
    tables = to_fit(pair)
    weights = [2, 0, 3, 1, 1][: len(tables)]
    labels = [LABELS + [None] * 20] + [None] * (len(tables) - 1)
    repeats = np.arange(len(tables)).repeat(weights)
    repeated, known = Sequences([tables[n] for n in repeats]), [labels[n] for n in repeats]
    found = hmmx.fit(Sequences(tables), pair.model, weights=weights, labels=labels, **TWO_UPDATES)
    expected = hmmx.fit(repeated, pair.model, labels=known, **TWO_UPDATES)
    close([*found.history, found.bic], [*expected.history, expected.bic], 1e-6)
    close(found.model.log_likelihood(repeated, labels=known).sum(), found.log_likelihood)
    assert (np.diff(found.history) > 0).all()


def restrictions(pair):
    model, many = pair.model, Sequences(to_fit(pair))
    before = model.arrays()
    tied = next(path for path in model.emissions.arrays() if path != "weights")
    takes_counts = any(p.part.prior_kind(p.name) is float for p in model.declared().values())
    prior = 1 if takes_counts else {"transitions.coefficients": hmmx.PseudoData(0, 1)}
    found = hmmx.fit(many, model, fixed="transitions", tied=tied, prior=prior, **TWO_UPDATES)
    after = found.model.arrays()
    for path in model.transition_part.arrays():
        path = model.transition_part.prefix + path
        close(after[path], before[path])
    close(after[tied][0], after[tied][1])
    assert (np.diff(found.objectives) > -1e-9).all()


def partitions(pair):
    """From nothing too, and with a partition that is empty."""
    tables = to_fit(pair)
    parts = [tables[:2], [], tables[2:3], tables[3:4], tables[4:]]
    bag = dask.bag.from_delayed([dask.delayed(part.copy, pure=False)() for part in parts])
    many, model = Sequences(tables), pair.model
    close(hmmx.distributed.log_likelihood(model, bag, scheduler="sync"), model.log_likelihood(many))
    options = {"states": STATES, "restarts": 1, "max_iter": 2} | pair.chain.options | pair.columns
    local = hmmx.fit(many, pair.family.spec, **options)
    close(local.model.log_likelihood(many).sum(), local.log_likelihood)
    found = hmmx.distributed.fit(bag, pair.family.spec, scheduler="sync", **options)
    close(found.history, local.history, 1e-6)


def errors(pair):
    """With one entry of each parameter free, against the likelihood's own slope and curvature."""
    model, many = pair.model, Sequences(to_fit(pair, 8))
    fixed = dict.fromkeys(model.arrays(), True)
    if isinstance(model.start_part.as_argument(), str):
        fixed.pop("start", None)
    free = {}
    for path, (_, name, values, constraint) in model.declared().items():
        if name in ("means", "coefficients", "rates", "ar") and not path.startswith(("start", "1")):
            free[path] = np.zeros(values.shape)
            free[path].flat[constraint.can_move(values).argmax()] = 1
            fixed[path] = free[path] == 0
    if not free:  # Only probabilities, none of which can move alone.
        assert "std err" in str(hmmx.fit(many, model).summary())
        return
    found = hmmx.fit(many, model, fixed=fixed, tol=1e-9)
    best = found.model.arrays()

    def height(steps):
        moved = {
            path: best[path] + free[path] * step for path, step in zip(free, steps, strict=True)
        }
        return found.model.unchecked(**moved).log_likelihood(many).sum()

    steps = 1e-4 * np.eye(len(free))
    close([(height(a) - height(-a)) / 2e-4 for a in steps], 0, 0.01)
    bends = [
        [height(a + b) - height(a - b) - height(b - a) + height(-a - b) for a in steps]
        for b in steps
    ]
    expected = np.sqrt(np.linalg.inv(np.array(bends) / -4e-8).diagonal())
    reported = [found.standard_errors[path][~fixed[path]].item() for path in free]
    assert_allclose(reported, expected, rtol=0.01)


def bootstrap(pair):
    """A refit of data from the right model explains the real data about as well as the fit."""
    many = Sequences(to_fit(pair, 6))
    has_probabilities = "letter" in pair.family.columns.values()
    found = hmmx.fit(many, pair.model, max_iter=3, tol=0, prior=1 if has_probabilities else None)
    for refit in found.bootstrap(2, rng=0, progress=False).models:
        fall = found.log_likelihood - refit.log_likelihood(many).sum()
        assert 0 < abs(fall) < 4 * found.n_parameters


# Plots


def plot_of_states(pair):
    assert hmmx.plot.states(pair.model, pair.table(20, gaps=[3]), figure=Figure()).axes


def plot_of_emissions(pair):
    assert hmmx.plot.emissions(pair.model, Sequences(to_fit(pair)), figure=Figure()).axes


def plot_of_transitions(pair):
    assert hmmx.plot.transitions(pair.model, figure=Figure()).axes
