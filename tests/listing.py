"""Models with stays, histories or groups, solved by listing every path of their own states."""

from itertools import groupby, product

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import logsumexp

import hmmx

N_LISTED = 4000


def log_stays(durations):
    """K × lengths: log P(stay = d), from SciPy's own distributions."""
    family, counts = durations.stays, np.arange(N_LISTED)
    if isinstance(family, hmmx.Categorical):
        table = family.probabilities
        with np.errstate(divide="ignore"):
            logs = np.log(np.pad(table, ((0, 0), (0, N_LISTED - table.shape[1]))))
    else:
        logs = family.distribution().logpmf(counts)[:, 0]
    for row, last in zip(
        logs, () if durations.longest is None else durations.longest, strict=False
    ):
        leave = row[last - 1] - logsumexp(row[last - 1 :])
        with np.errstate(divide="ignore"):
            row[last:] = row[last - 1] + np.log1p(-np.exp(leave)) * (counts[last:] - last + 1)
    return logs


def tail_sums(logs):
    return np.logaddexp.accumulate(logs[:, ::-1], axis=1)[:, ::-1]


def log_prior_of(model):
    """The function that gives log P(path), straight from the model's definition."""
    with np.errstate(divide="ignore"):
        if not isinstance(model.transitions, hmmx.Durations):
            start, moves = np.log(model.start), np.log(model.transitions)
            return lambda path: start[path[0]] + moves[path[:-1], path[1:]].sum()
        start, jumps = np.log(model.start), np.log(model.transitions.jumps)
    whole = first = log_stays(model.transitions)
    if isinstance(model.parameters()["start"], str):
        means = logsumexp(tail_sums(whole), axis=1)
        first = tail_sums(whole) - means[:, None]
        visits = np.linalg.solve((np.eye(len(means)) - np.exp(jumps) + 1).T, np.ones(len(means)))
        start = np.log(visits) + means - logsumexp(np.log(visits) + means)
    tables = {(0, 0): whole, (1, 0): first, (0, 1): tail_sums(whole), (1, 1): tail_sums(first)}

    def log_prior(path):
        runs = [(state, len(list(steps))) for state, steps in groupby(path)]
        order = [state for state, _ in runs]
        stays = (tables[n == 0, n == len(runs) - 1][s, d - 1] for n, (s, d) in enumerate(runs))
        return start[path[0]] + jumps[order[:-1], order[1:]].sum() + sum(stays)

    return log_prior


def log_densities(family, x, path):
    """Of each step, given the path."""
    if not isinstance(family, hmmx.Autoregressive):
        return family.log_density(family.encode(x))[np.arange(len(x)), path]
    deviations, order, logs = x - family.means[path], len(family.ar), np.zeros(len(x))
    for t in range(order, len(x)):
        noise = deviations[t] - family.ar @ deviations[t - order : t][::-1]
        logs[t] = (
            -(noise**2 / family.variances[path[t]] + np.log(2 * np.pi * family.variances[path[t]]))
            / 2
        )
    return np.nan_to_num(logs)


class Listing:
    """Every path through x. `shown` are the paths as results show them."""

    def __init__(self, model, x, log_prior=None):
        log_prior = log_prior or log_prior_of(model)
        self.paths = np.array(list(product(range(model.n_states), repeat=len(x))))
        self.log_priors = np.array([log_prior(path) for path in self.paths])
        self.steps = np.array([log_densities(model.emissions, x, path) for path in self.paths])
        self.log_joints = self.log_priors + self.steps.sum(axis=1)
        self.log_likelihood = logsumexp(self.log_joints)
        groups = {
            state: name for name, members in (model.groups or {}).items() for state in members
        }
        places = [model.reported_states.index(groups.get(s, s)) for s in model.states]
        self.shown, self.size = np.array(places)[self.paths], len(model.reported_states)

    def log_sums(self, t, n_seen):
        """log P(the first so many observations, each state at t)."""
        logs = self.log_priors + self.steps[:, :n_seen].sum(axis=1)
        return np.array([logsumexp(logs[self.shown[:, t] == i]) for i in range(self.size)])

    def posterior(self, t, n_seen):
        return np.exp((logs := self.log_sums(t, n_seen)) - logsumexp(logs))

    def of_shown(self, logs, path):
        return logsumexp(logs[(self.shown == path).all(axis=1)])


def assert_as_listed(model, x, listing=None, data=None):
    """Check every question against the listing. `data` is x with any covariates."""
    listing, data = listing or Listing(model, x), x if data is None else data
    n, total, close = len(x), listing.log_likelihood, {"atol": 1e-9, "rtol": 0}
    for method in "auto", "backward":
        assert_allclose(model.log_likelihood(data, method), total, **close)
    alphas = np.array([listing.log_sums(t, t + 1) for t in range(n)])
    joints = np.array([listing.log_sums(t, n) for t in range(n)])
    assert_allclose(model.forward(data).log, alphas, **close)
    assert_allclose(model.backward(data).log + alphas, joints, **close)
    assert_allclose(model.step_log_likelihoods(data).cumsum(), logsumexp(alphas, axis=1), **close)
    assert_allclose(model.filter(data), [listing.posterior(t, t + 1) for t in range(n)], **close)
    assert_allclose(model.smooth(data), np.exp(joints - total), **close)

    pairs, chances = (
        np.zeros((n - 1, listing.size, listing.size)),
        np.exp(listing.log_joints - total),
    )
    np.add.at(
        pairs, (np.arange(n - 1), listing.shown[:, :-1], listing.shown[:, 1:]), chances[:, None]
    )
    assert_allclose(model.smooth_pairs(data), pairs, **close)
    assert_allclose(model.expected_transitions(data), pairs.sum(axis=0), **close)

    best = model.viterbi(data)
    assert (
        best.indices.tolist()
        in listing.shown[listing.log_joints > listing.log_joints.max() - 1e-9].tolist()
    )
    for path in best, model.posterior_path(data), *model.sample_paths(data, 3, rng=0):
        expected = listing.of_shown(listing.log_joints, path.indices)
        assert_allclose([path.log_joint, model.log_joint(data, path)], expected, **close)
        if data is x:
            expected = listing.of_shown(listing.log_priors, path.indices)
            assert_allclose(model.log_path_probability(path), expected, **close)
    if model.groups is None:
        ranked = np.sort(listing.log_joints[listing.log_joints > -np.inf])[::-1][:5]
        assert_allclose([path.log_joint for path in model.best_paths(data, 5)], ranked, **close)

    stream, rows = model.stream(lag=2), []
    for steps in slice(0, 1), slice(1, 4), slice(4, None):
        rows += list(
            stream.update(x[steps] if data is x else {k: v[steps] for k, v in data.items()})
        )
    rows += list(stream.finish())
    assert_allclose(rows, [listing.posterior(t, t + 3) for t in range(n)], **close)
    assert_allclose(stream.log_likelihood, total, **close)
