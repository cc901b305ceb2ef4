"""Each library's quickest way from raw NumPy observations to each result, in float64.

A contender has a method for each operation that it can do on the workload. They return:
likelihood, the total; smooth, the posteriors; viterbi, the states; em, the log-likelihood at the
start of each pass, if it is told; build, the likelihood under a model made from arrays; stream,
nothing, having taken one observation. `passes` is how many passes `em` makes.
"""

from importlib.util import find_spec
from itertools import pairwise

import numpy as np
from families import FAMILIES, N_TRIALS

import hmmx


class Hmmx:
    def __init__(self, workload):
        self.workload, self.model, self.passes = workload, workload.model, workload.n_updates
        if "stream" in workload.operations:
            self.arrays = _chain(self.model), _moments(self.model)
            self.running, self.observation = self.model.stream(), workload.x.item(0)

    def data(self):
        if self.workload.n_sequences == 1:
            return self.workload.x
        return hmmx.Sequences.from_lengths(self.workload.x, self.workload.lengths)

    def likelihood(self):
        return self.model.log_likelihood(self.data())

    def smooth(self):
        return self.model.smooth(self.data())

    def viterbi(self):
        return self.model.viterbi(self.data())

    def em(self):
        return hmmx.fit(self.data(), self.model, max_iter=self.passes, tol=0).history

    def build(self):
        chain, moments = self.arrays
        return hmmx.HMM(*chain, hmmx.Gaussian(*moments)).log_likelihood(self.workload.x)

    def stream(self):
        self.running.update(self.observation)


class Numpy:
    """The two lines that filter one Gaussian observation, with no checks."""

    def __init__(self, workload):
        self.belief, self.transitions = _chain(workload.model)
        self.means, self.variances = (each.ravel() for each in _moments(workload.model))
        self.heights, self.x = 1 / np.sqrt(2 * np.pi * self.variances), workload.x.item(0)

    def stream(self):
        densities = self.heights * np.exp(-0.5 * (self.x - self.means) ** 2 / self.variances)
        joint = self.belief @ self.transitions * densities
        self.belief = joint / joint.sum()


class Hmmlearn:
    families = (
        *("Categorical", "Gaussian", "Full covariance"),
        *("Poisson", "Multinomial", "Gaussian mixture"),
    )
    implementation = "scaling"

    def __init__(self, workload):
        self.workload, self.passes = workload, workload.n_updates
        self.data = workload.x.reshape(len(workload.x), -1), workload.lengths
        self.estimator = self.new_estimator()

    def new_estimator(self):
        from hmmlearn import hmm

        model, family = self.workload.model, self.workload.family
        n_states, emissions = model.n_states, model.emissions
        options = {"n_iter": self.passes, "tol": -np.inf, "init_params": ""}
        options["implementation"] = self.implementation
        if family == "Categorical":
            estimator = hmm.CategoricalHMM(n_states, n_features=self.workload.size, **options)
            estimator.emissionprob_ = np.array(emissions.probabilities)
        elif family == "Multinomial":
            estimator = hmm.MultinomialHMM(n_states, n_trials=N_TRIALS, **options)
            estimator.emissionprob_ = np.array(emissions.probabilities)
        elif family == "Poisson":
            estimator = hmm.PoissonHMM(n_states, **options)
            estimator.lambdas_ = np.array(emissions.rates)
        elif family == "Gaussian mixture":
            estimator = hmm.GMMHMM(n_states, len(emissions.components), **options)
            estimator.weights_ = np.array(emissions.weights)
            estimator.means_ = np.stack([each.means for each in emissions.components], axis=1)
            estimator.covars_ = np.stack([each.variances for each in emissions.components], axis=1)
        elif family == "Full covariance":
            estimator = hmm.GaussianHMM(n_states, "full", covars_prior=0, **options)
            estimator.means_, estimator.covars_ = np.array(emissions.means), emissions.covariances
        else:
            estimator = hmm.GaussianHMM(n_states, covars_prior=0, **options)
            estimator.means_, estimator.covars_ = _moments(model)
        estimator.startprob_, estimator.transmat_ = _chain(model)
        return estimator

    def build(self):
        return self.new_estimator().score(*self.data)

    def likelihood(self):
        return self.estimator.score(*self.data)

    def smooth(self):
        return self.estimator.predict_proba(*self.data)

    def viterbi(self):
        return self.estimator.predict(*self.data)

    def em(self):
        return list(self.new_estimator().fit(*self.data).monitor_.history)


class HmmlearnInLogs(Hmmlearn):
    """Slower than scaling, but right where transitions hold zeros."""

    implementation = "log"


class Pylibhmm:
    def __init__(self, workload):
        import pylibhmm

        self.library, self.workload, self.passes = pylibhmm, workload, workload.n_updates
        self.x, self.hmm = workload.x.astype(float).ravel(), self.new_hmm()

    def new_hmm(self):
        model, distribution = self.workload.model, FAMILIES[self.workload.family].libhmm
        hmm = self.library.Hmm(model.n_states)
        hmm.set_pi(np.array(model.start))
        hmm.set_trans(np.array(model.transitions))
        for state in range(model.n_states):
            hmm.set_distribution(state, distribution(self.library, model.emissions, state))
        return hmm

    def likelihood(self):
        return self.library.ForwardBackwardCalculator(self.hmm, self.x).log_probability

    def build(self):
        return self.library.ForwardBackwardCalculator(self.new_hmm(), self.x).log_probability

    def smooth(self):
        found = self.library.ForwardBackwardCalculator(self.hmm, self.x)
        logs = found.get_log_forward_variables() + found.get_log_backward_variables()
        return np.exp(logs - found.log_probability)

    def viterbi(self):
        return self.library.ViterbiCalculator(self.hmm, self.x).get_state_sequence()

    def em(self):
        trainer = self.library.BaumWelchTrainer(self.new_hmm(), [self.x])
        for _ in range(self.passes):
            trainer.train()
        return []


class Deeptime:
    passes = 1

    def __init__(self, workload):
        from deeptime.markov.hmm import _hmm_bindings

        self.workload, self.calls, self.outputs = (
            workload,
            _hmm_bindings.util,
            _hmm_bindings.output_models,
        )
        self.start, self.transitions = _chain(workload.model)
        self.ranges = [
            slice(*ends) for ends in pairwise(np.cumsum([0, *workload.lengths]).tolist())
        ]
        emissions = workload.model.emissions
        self.log_table = FAMILIES[workload.family].table(emissions)
        if workload.family == "Categorical":
            self.table = np.array(emissions.probabilities)
        self.has_own_normal = workload.family == "Gaussian" and workload.size == 1
        if self.has_own_normal:
            self.normal = emissions.means[:, 0].copy(), np.sqrt(emissions.variances[:, 0])
        if workload.is_everyday:  # There a pass must be a whole update, and this is an E step.
            self.em = None

    def emissions(self):
        x = self.workload.x
        if self.workload.family == "Categorical":
            return self.outputs.discrete.to_output_probability_trajectory(x, self.table)
        if self.has_own_normal:
            return self.outputs.gaussian.to_output_probability_trajectory(x[:, 0], *self.normal)
        logs = self.log_table(x)
        return np.exp(logs, out=logs)

    def likelihood(self):
        table = self.emissions()
        alpha = np.empty_like(table)
        return [
            self.calls.forward(self.transitions, table[r], self.start, alpha[r])
            for r in self.ranges
        ]

    def smooth(self):
        table = self.emissions()
        alpha, beta, gamma = np.empty((3, *table.shape))
        for r in self.ranges:
            self.calls.forward(self.transitions, table[r], self.start, alpha[r])
            self.calls.backward(self.transitions, table[r], beta[r])
        self.calls.state_probabilities(alpha, beta, gamma)
        return gamma

    def viterbi(self):
        table = self.emissions()
        return [self.calls.viterbi(self.transitions, table[r], self.start) for r in self.ranges]

    def em(self):
        table, counts = self.emissions(), np.empty_like(self.transitions)
        alpha, beta, gamma = np.empty((3, *table.shape))
        arrays = ((table[r], self.start, alpha[r], beta[r], gamma[r]) for r in self.ranges)
        return [
            sum(
                self.calls.forward_backward(self.transitions, *each, counts, len(each[0]))
                for each in arrays
            )
        ]


class Dynamax:
    passes = 1

    def __init__(self, workload):
        import jax

        jax.config.update("jax_enable_x64", True)
        from dynamax import hidden_markov_model as hmm
        from jax import numpy as jnp

        model, chain = workload.model, _chain(workload.model)
        # Ragged batches are padded with missing steps, which would change paths and counts.
        is_given = np.arange(workload.lengths.max()) < workload.lengths[:, None]
        batch = np.zeros(is_given.shape + workload.x.shape[1:], workload.x.dtype)
        batch[is_given] = workload.x

        def log_emissions(x):
            if workload.family == "Categorical":
                return jnp.asarray(np.log(model.emissions.probabilities.T))[x]
            means, variances = _moments(model)
            squares = (x[:, None] - means) ** 2 / variances
            return -0.5 * (squares + np.log(2 * np.pi * variances)).sum(axis=2)

        def compiled(infer, finish=lambda result: result):
            def one(x, given):
                logs = log_emissions(x) * given[:, None] if workload.is_ragged else log_emissions(x)
                return infer(*map(jnp.asarray, chain), logs)

            if workload.n_sequences == 1:
                function, arguments = jax.jit(one), (batch[0], is_given[0])
            else:
                function, arguments = jax.jit(jax.vmap(one)), (batch, is_given)
            return lambda: finish(jax.block_until_ready(function(*arguments)))

        def e_step(*arguments):
            posterior = hmm.hmm_smoother(*arguments)
            return posterior.marginal_loglik, posterior.smoothed_probs, posterior.trans_probs

        self.likelihood = compiled(lambda *a: hmm.hmm_filter(*a).marginal_loglik)
        self.smooth = compiled(
            lambda *a: hmm.hmm_smoother(*a).smoothed_probs,
            lambda rows: np.asarray(rows)[is_given] if workload.is_ragged else rows,
        )
        if not workload.is_ragged:
            self.viterbi = compiled(hmm.hmm_posterior_mode)
            self.em = compiled(e_step, lambda result: [np.sum(result[0])])


class Pomegranate:
    passes = 1

    def __init__(self, workload):
        import torch
        from pomegranate import distributions, hmm

        model, tensor = workload.model, lambda array: torch.from_numpy(np.array(array))
        torch.set_default_dtype(torch.float64)
        if workload.family == "Categorical":
            states = [
                distributions.Categorical(tensor([row]), check_data=False)
                for row in model.emissions.probabilities
            ]
        else:
            states = [
                distributions.Normal(tensor(mean), tensor(variance), "diag", check_data=False)
                for mean, variance in zip(*_moments(model), strict=True)
            ]
        self.hmm = hmm.DenseHMM(
            states, tensor(model.transitions), tensor(model.start), check_data=False
        )
        self.batch = tensor(workload.x.reshape(workload.n_sequences, workload.length, -1))
        self.log_ending = -np.log(model.n_states)  # It always ends, from any state alike.

    def likelihood(self):
        return self.hmm.log_probability(self.batch).numpy() - self.log_ending

    def smooth(self):
        return self.hmm.predict_proba(self.batch).numpy()

    def viterbi(self):
        return self.hmm.viterbi(self.batch).numpy()

    def em(self):
        return [(self.hmm.summarize(self.batch).numpy() - self.log_ending).sum()]


def peers_for(workload, with_pomegranate=False):
    """Those that can take the workload, and are installed."""
    if workload.is_everyday:
        peers = [Deeptime] + [Hmmlearn] * (workload.family in Hmmlearn.families)
        is_scalar = workload.size == 1 or workload.family == "Categorical"
        peers += [Pylibhmm] * bool(FAMILIES[workload.family].libhmm and is_scalar)
        peers += [Numpy] * ("stream" in workload.operations)
    else:
        is_batch = workload.n_sequences > 1 and not workload.is_ragged
        peers = [Hmmlearn, Deeptime, Dynamax] + [Pomegranate] * (is_batch and with_pomegranate)
    if not workload.model.transitions.all():
        peers.append(HmmlearnInLogs)
    return [peer for peer in peers if find_spec(name_of(peer))]


def name_of(peer):
    return peer.__name__.lower().removesuffix("inlogs")


def _chain(model):
    return np.array(model.start), np.array(model.transitions)


def _moments(model):
    moments = model.emissions.means, model.emissions.variances
    return [np.array(moment).reshape(model.n_states, -1) for moment in moments]
