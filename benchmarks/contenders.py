"""Each library's quickest way from raw NumPy observations to each result, in float64.

A contender has a method for each operation that it can do on the workload. They return:
likelihood, the total; smooth, the posteriors; viterbi, the states; em, the log-likelihood at the
start of each pass. `passes` is how many passes `em` makes.
"""

from itertools import pairwise

import numpy as np

import hmmx


class Hmmx:
    passes = 5

    def __init__(self, workload):
        self.workload, self.model = workload, workload.model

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


class Hmmlearn:
    passes = 5

    def __init__(self, workload):
        self.workload = workload
        self.data = workload.x.reshape(len(workload.x), -1), workload.lengths
        self.estimator = self.build()

    def build(self):
        from hmmlearn import hmm

        model = self.workload.model
        options = {"n_iter": self.passes, "tol": 0, "init_params": ""}
        # Scaling is its fast mode, but gives wrong answers on left-to-right models.
        is_one_way = self.workload.structure == "left-to-right"
        options["implementation"] = "log" if is_one_way else "scaling"
        if self.workload.family == "Categorical":
            estimator = hmm.CategoricalHMM(model.n_states, n_features=self.workload.size, **options)
            estimator.emissionprob_ = np.array(model.emissions.probabilities)
        else:
            estimator = hmm.GaussianHMM(model.n_states, covars_prior=0, **options)
            estimator.means_, estimator.covars_ = _moments(model)
        estimator.startprob_, estimator.transmat_ = _chain(model)
        return estimator

    def likelihood(self):
        return self.estimator.score(*self.data)

    def smooth(self):
        return self.estimator.predict_proba(*self.data)

    def viterbi(self):
        return self.estimator.predict(*self.data)

    def em(self):
        return list(self.build().fit(*self.data).monitor_.history)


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
        if workload.family == "Categorical":
            self.table = np.array(workload.model.emissions.probabilities)

    def emissions(self):
        x = self.workload.x
        if self.workload.family == "Categorical":
            return self.outputs.discrete.to_output_probability_trajectory(x, self.table)
        means, variances = _moments(self.workload.model)
        if x.shape[1] == 1:
            deviations = np.sqrt(variances[:, 0])
            return self.outputs.gaussian.to_output_probability_trajectory(
                x[:, 0], means[:, 0], deviations
            )
        # It has no multivariate Gaussian, so it gets NumPy's quickest.
        logs = np.hstack([x * x, x]) @ np.hstack([-0.5 / variances, means / variances]).T
        logs -= 0.5 * (means**2 / variances + np.log(2 * np.pi * variances)).sum(axis=1)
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


def peers_for(workload):
    if workload.structure == "left-to-right" or workload.length < 20:
        return [Hmmlearn]
    is_batch = workload.n_sequences > 1 and not workload.is_ragged
    return [Hmmlearn, Deeptime, Dynamax] + [Pomegranate] * is_batch


def _chain(model):
    return np.array(model.start), np.array(model.transitions)


def _moments(model):
    moments = model.emissions.means, model.emissions.variances
    return [np.array(moment).reshape(model.n_states, -1) for moment in moments]
