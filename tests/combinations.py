"""Every kind of chain and of emissions, each beside its definition, to be combined in any pair.

A definition takes every path of states at once, as a paths × steps array, and a table of columns.
It uses nothing of hmmx, so adding over the paths checks any answer.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby, product

import numpy as np
from scipy import stats
from scipy.linalg import expm, null_space
from scipy.sparse import csr_array
from scipy.special import log_softmax, logsumexp

import hmmx

STATES = ("a", "b", "c")
START = np.array([0.5, 0.3, 0.2])
MOVES = np.array([[0.7, 0.2, 0.1], [0.15, 0.6, 0.25], [0.2, 0, 0.8]])
ENDS = np.array([0.05, 0.1, 0.15])
JUMPS = np.array([[0, 0.7, 0.3], [0.4, 0, 0.6], [1, 0, 0]])
COUNTS = np.array([1.5, 3, 2])
RATES = np.array([[0, 0.3, 0.1], [0.2, 0, 0.25], [0.15, 0, 0]])
SLOPES = np.array([[0, 0.3, -0.2], [0.1, 0, 0.4], [-0.3, 0.2, 0]])
LOGITS = np.stack([np.eye(3) - 1 - 0.1 * np.arange(3) * (1 - np.eye(3)), SLOPES], axis=-1)
START_LOGITS = np.array([[0, 0], [-0.3, 0.5], [0.2, -0.4]])
MEANS, VARIANCES = np.array([0.0, 4, 8]), np.array([1, 1.5, 0.8])
LINES = np.column_stack([MEANS, [0.3, -0.2, 0.1]])
LETTERS = np.array([[0.7, 0.2, 0.1], [0.2, 0.6, 0.2], [0.1, 0.15, 0.75]])
CONTEXTS = 0.8 * LETTERS[:, None] + 0.2 * np.eye(3)
MARKER = 999


def log(values):
    with np.errstate(divide="ignore"):
        return np.log(values)


def settled(generator):
    shares = abs(null_space(generator.T)[:, 0])
    return shares / shares.sum()


# Chains: log P(path | covariates)


def markov(matrix_into, start=lambda x: START, ends=None):
    def log_paths(paths, x):
        total = log(start(x))[paths[:, 0]]
        for t in range(1, paths.shape[1]):
            total = total + log(matrix_into(x, t))[paths[:, t - 1], paths[:, t]]
        return total if ends is None else total + log(ends)[paths[:, -1]]

    return log_paths


def logit_matrix(x, t):
    return np.exp(log_softmax(LOGITS @ [1, x["z"][t]], axis=1))


def logit_start(x):
    return np.exp(log_softmax(START_LOGITS @ [1, x["z"][0]]))


def generator(rates):
    return rates - np.diag(rates.sum(axis=1))


def over_gap(x, t, rates=RATES, slopes=0):
    rates = rates * np.exp(slopes * x["z"][t - 1])
    return expm(generator(rates) * (x["time"][t] - x["time"][t - 1])).clip(0)


MORTAL = RATES * [[1], [1], [0]]


def over_gap_or_dying(x, t):
    matrix = over_gap(x, t, MORTAL)
    return matrix @ MORTAL if is_marked(x)[t] else matrix


def is_marked(x):
    return np.array([value == MARKER for value in x["y"]])


def semi_markov(start=lambda x: START, is_settled=False):
    stays = np.arange(1, 60)
    exactly = stats.poisson.pmf(stays - 1, COUNTS[:, None])
    at_least = stats.poisson.sf(stays - 2, COUNTS[:, None])
    first = exactly, at_least
    if is_settled:
        shares = settled(JUMPS - np.eye(3)) * (1 + COUNTS)
        remaining = at_least / (1 + COUNTS[:, None])
        first = remaining, remaining[:, ::-1].cumsum(axis=1)[:, ::-1]

    def chance(path, x):
        runs = [(state, len(list(run))) for state, run in groupby(path)]
        found = (shares / shares.sum() if is_settled else start(x))[path[0]]
        for n, (state, length) in enumerate(runs):
            is_last = n == len(runs) - 1
            found *= ((exactly, at_least) if n else first)[is_last][state, length - 1]
            found *= 1 if is_last else JUMPS[state, runs[n + 1][0]]
        return found

    return lambda paths, x: log([chance(path, x) for path in paths.tolist()])


@dataclass(frozen=True)
class Chain:
    """The arguments of `HMM`, its definition, and the options that fit one from nothing."""

    arguments: dict
    log_paths: Callable
    options: dict = field(default_factory=dict)


def chain(transitions, log_paths, options=None, start=START, **others):
    return Chain({"start": start, "transitions": transitions, **others}, log_paths, options or {})


BY_Z, START_BY_Z = hmmx.Logit("~ z", LOGITS), hmmx.Logit("~ z", START_LOGITS)
CONTINUOUS, STAYS = hmmx.Rates(RATES), hmmx.Durations(JUMPS, hmmx.Poisson(COUNTS))
RATES_BY_Z = hmmx.Rates(RATES, formula="~ z", coefficients=SLOPES)
DYING = hmmx.Rates(MORTAL, exact={"c": MARKER})
GROUPS = {"outer": ["a", "c"]}
WITH_STAYS = {"durations": hmmx.Poisson}
STATIONARY = {"start": "stationary"}

CHAINS = {
    "matrix": chain(MOVES, markov(lambda x, t: MOVES)),
    "sparse": chain(csr_array(MOVES), markov(lambda x, t: MOVES), {"transitions": MOVES > 0}),
    "end": chain(
        MOVES * (1 - ENDS[:, None]),
        markov(lambda x, t: MOVES * (1 - ENDS[:, None]), ends=ENDS),
        {"end": True},
        end=ENDS,
    ),
    "stationary": chain(
        MOVES,
        markov(lambda x, t: MOVES, lambda x: settled(MOVES - np.eye(3))),
        STATIONARY,
        **STATIONARY,
    ),
    "groups": chain(MOVES, markov(lambda x, t: MOVES), groups=GROUPS),
    "start": chain(MOVES, markov(lambda x, t: MOVES, logit_start), {"start": "~ z"}, START_BY_Z),
    "logit": chain(BY_Z, markov(logit_matrix), {"transitions": "~ z"}),
    "logit+stationary": chain(
        BY_Z,
        markov(logit_matrix, lambda x: settled(logit_matrix(x, 0) - np.eye(3))),
        {"transitions": "~ z", **STATIONARY},
        **STATIONARY,
    ),
    "logit+start+groups": chain(
        BY_Z,
        markov(logit_matrix, logit_start),
        {"transitions": "~ z", "start": "~ z"},
        START_BY_Z,
        groups=GROUPS,
    ),
    "rates": chain(CONTINUOUS, markov(over_gap), {"transitions": CONTINUOUS}),
    "rates+stationary": chain(
        CONTINUOUS,
        markov(over_gap, lambda x: settled(generator(RATES))),
        {"transitions": CONTINUOUS, **STATIONARY},
        **STATIONARY,
    ),
    "rates+start+groups": chain(
        RATES_BY_Z,
        markov(lambda x, t: over_gap(x, t, slopes=SLOPES), logit_start),
        {"transitions": RATES_BY_Z, "start": "~ z"},
        START_BY_Z,
        groups=GROUPS,
    ),
    "rates+exact": chain(
        DYING,
        markov(over_gap_or_dying, lambda x: np.array([0.6, 0.4, 0])),
        {"transitions": DYING, "start": [0.6, 0.4, 0]},
        [0.6, 0.4, 0],
    ),
    "durations": chain(STAYS, semi_markov(), WITH_STAYS),
    "durations+stationary": chain(
        STAYS, semi_markov(is_settled=True), WITH_STAYS | STATIONARY, **STATIONARY
    ),
    "durations+start+groups": chain(
        STAYS, semi_markov(logit_start), WITH_STAYS | {"start": "~ z"}, START_BY_Z, groups=GROUPS
    ),
}


# Emissions: log P(each step | path, covariates), with NaN where a step is not scored


def numbers(x, column="y"):
    return np.array([np.nan if v is None or v == MARKER else v for v in x[column]], float)


def lagged(values):
    return np.concatenate([np.full_like(values[..., :1], np.nan), values[..., :-1]], axis=-1)


def normal(mean_of):
    return lambda paths, x: stats.norm.logpdf(
        numbers(x), mean_of(paths, x), np.sqrt(VARIANCES)[paths]
    )


def on_line(values_of):
    return lambda paths, x: LINES[paths, 0] + LINES[paths, 1] * values_of(x)


def hamilton_mean(paths, x):
    return MEANS[paths] + 0.4 * lagged(numbers(x) - MEANS[paths])


def letters(table, column="y"):
    def log_steps(paths, x):
        codes = [{"p": 0, "q": 1, "r": 2}.get(letter) for letter in x[column]]
        found = np.full(paths.shape, np.nan)
        for t in range(table.ndim - 2, len(codes)):
            if None not in (word := codes[t + 2 - table.ndim : t + 1]):
                found[:, t] = np.log(table[(paths[:, t], *word)])
        return found

    return log_steps


def mixed(first, second):
    def log_steps(paths, x):
        with np.errstate(invalid="ignore"):
            return np.logaddexp(np.log(0.3) + first(paths, x), np.log(0.7) + second(paths, x))

    return log_steps


def both(first, second):
    return lambda paths, x: np.nan_to_num(first(paths, x)) + np.nan_to_num(second(paths, x))


@dataclass(frozen=True)
class Family:
    """Emissions, their definition, what fits them from nothing, and the kind of each column."""

    emissions: hmmx.Emissions
    log_steps: Callable
    spec: object
    columns: dict = field(default_factory=lambda: {"y": "number"})


def regression(formula):
    return hmmx.Gaussian(formula=formula, coefficients=LINES, variances=VARIANCES)


PLAIN, HAMILTON = hmmx.Gaussian(MEANS, VARIANCES), hmmx.Autoregressive(MEANS, VARIANCES, [0.4])
SYMBOLS, WORDS = hmmx.Categorical(LETTERS, "pqr"), hmmx.Categorical(CONTEXTS, "pqr", order=1)
ABOUT_MEANS, ABOUT_LINES = normal(lambda p, x: MEANS[p]), normal(on_line(lambda x: x["z"]))
ABOUT_LAGS = normal(on_line(lambda x: lagged(numbers(x))))
COLUMNS = hmmx.Columns({"y": PLAIN, "w": SYMBOLS})
IN_COLUMNS = both(ABOUT_MEANS, letters(LETTERS, "w"))
WEIGHTS, SWAP = np.tile([0.3, 0.7], (3, 1)), np.array([1, 0, 2])

FAMILIES = {
    "gaussian": Family(PLAIN, ABOUT_MEANS, hmmx.Gaussian),
    "symbols": Family(SYMBOLS, letters(LETTERS), hmmx.Categorical, {"y": "letter"}),
    "mixture": Family(
        hmmx.Mixture(WEIGHTS, [PLAIN, hmmx.Gaussian(MEANS + 1, VARIANCES)]),
        mixed(ABOUT_MEANS, normal(lambda p, x: MEANS[p] + 1)),
        hmmx.Mixture.spec(hmmx.Gaussian, 2),
    ),
    "regression": Family(regression("y ~ z"), ABOUT_LINES, hmmx.Gaussian.spec(formula="y ~ z")),
    "poisson+regression": Family(
        hmmx.Poisson(formula="y ~ z", coefficients=LINES / [3, 1]),
        lambda p, x: stats.poisson.logpmf(numbers(x), np.exp(MEANS[p] / 3 + LINES[p, 1] * x["z"])),
        hmmx.Poisson.spec(formula="y ~ z"),
        {"y": "count"},
    ),
    "lags": Family(regression("y ~ lag(y)"), ABOUT_LAGS, hmmx.Gaussian.spec(formula="y ~ lag(y)")),
    "mixture+lags": Family(
        hmmx.Mixture(WEIGHTS, [regression("y ~ lag(y)"), regression("y ~ lag(y)").take(SWAP)]),
        mixed(ABOUT_LAGS, lambda p, x: ABOUT_LAGS(SWAP[p], x)),
        hmmx.Mixture.spec(hmmx.Gaussian.spec(formula="y ~ lag(y)"), 2),
    ),
    "order": Family(WORDS, letters(CONTEXTS), hmmx.Categorical.spec(order=1), {"y": "letter"}),
    "ar": Family(HAMILTON, normal(hamilton_mean), hmmx.Gaussian.spec(ar=1)),
    "columns+regression+order": Family(
        hmmx.Columns({"y": regression("~ z"), "w": WORDS}),
        both(ABOUT_LINES, letters(CONTEXTS, "w")),
        {"y": hmmx.Gaussian.spec(formula="~ z"), "w": hmmx.Categorical.spec(order=1)},
        {"y": "number", "w": "letter"},
    ),
    "mixture+columns": Family(
        hmmx.Mixture(WEIGHTS, [COLUMNS, COLUMNS.take(SWAP)]),
        mixed(IN_COLUMNS, lambda p, x: IN_COLUMNS(SWAP[p], x)),
        hmmx.Mixture.spec({"y": hmmx.Gaussian, "w": hmmx.Categorical}, 2),
        {"y": "number", "w": "letter"},
    ),
    "columns+ar": Family(
        hmmx.Columns({"y": HAMILTON, "w": SYMBOLS}),
        both(normal(hamilton_mean), letters(LETTERS, "w")),
        {"y": hmmx.Gaussian.spec(ar=1), "w": hmmx.Categorical},
        {"y": "number", "w": "letter"},
    ),
}


class Pair:
    """One chain with one family: the model, data for it, and its answers by enumeration."""

    def __init__(self, chain_name, family_name):
        self.chain_name, self.family_name = chain_name, family_name
        self.chain, self.family = CHAINS[chain_name], FAMILIES[family_name]
        self.has_marker = "exact" in chain_name
        emissions = self.family.emissions
        self.columns = {} if emissions.names_its_columns else {"columns": "y"}
        self.model = hmmx.HMM(
            emissions=emissions, states=STATES, **self.chain.arguments, **self.columns
        )
        self.owners = np.array([0, 1, 0] if self.model.groups else [0, 1, 2])

    def table(self, n_steps, seed=0, gaps=(), dies=True):
        """Data with three clear regimes, which is not drawn from the model."""
        rng = np.random.default_rng(seed)
        states = (seed + np.cumsum(rng.random(n_steps) < 0.3)) % (3 - self.has_marker)
        x = {"z": rng.normal(size=n_steps).round(2), "time": rng.integers(1, 4, n_steps).cumsum()}
        for column, kind in self.family.columns.items():
            values = {
                "number": rng.normal(MEANS[states]).round(3),
                "count": rng.poisson(np.exp(MEANS[states] / 3)),
                "letter": np.array([*"pqr"])[(states + (rng.random(n_steps) < 0.15)) % 3],
            }[kind].tolist()
            x[column] = [None if t in gaps else value for t, value in enumerate(values)]
            if self.has_marker and dies and n_steps > 1:
                x[column][-1] = MARKER if column == "y" else None
        return x

    def joints(self, x, labels=None):
        """Every path, and log P(x, labels, path) for each."""
        paths = np.array([*product(range(3), repeat=len(x["y"]))])
        steps = self.family.log_steps(paths, x)
        steps = np.where(np.isnan(steps), 0, steps)
        if self.has_marker:
            is_seen = [
                any(x[column][t] is not None for column in self.family.columns)
                for t in range(paths.shape[1])
            ]
            steps = steps + log(~np.array(is_seen) | ((paths == 2) == is_marked(x)))
        for t, label in enumerate(labels or ()):
            if label is not None:
                steps[:, t] += log(np.isin(paths[:, t], [STATES.index(name) for name in label]))
        return paths, self.chain.log_paths(paths, x) + steps.sum(axis=1)

    def log_likelihood(self, x, labels=None):
        return logsumexp(self.joints(x, labels)[1])

    def posteriors(self, x, labels=None):
        """γ and ξ, by reported state."""
        paths, joints = self.joints(x, labels)
        shares = np.exp(joints - logsumexp(joints))
        hot = np.eye(self.owners.max() + 1)[self.owners[paths]]
        pairs = np.einsum("p,pti,ptj->tij", shares, hot[:, :-1], hot[:, 1:])
        return np.einsum("p,pti->ti", shares, hot), pairs


def rows(x, steps):
    return {column: values[steps] for column, values in x.items()}
