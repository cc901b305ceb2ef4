"""Refusing hmmlearn's underscore hooks, which nothing here would ever call."""

from collections.abc import Iterable

from hmmx.errors import HMMError

HOOKS = frozenset(
    {
        "_accumulate_sufficient_statistics",
        "_accumulate_sufficient_statistics_log",
        "_accumulate_sufficient_statistics_scaling",
        "_check",
        "_check_and_set_n_features",
        "_check_sum_1",
        "_compute_likelihood",
        "_compute_log_likelihood",
        "_compute_log_weighted_gaussian_densities",
        "_compute_lower_bound",
        "_compute_posteriors_log",
        "_compute_posteriors_scaling",
        "_decode_map",
        "_decode_viterbi",
        "_do_estep",
        "_do_mstep",
        "_estep_begin",
        "_fit_log",
        "_fit_scaling",
        "_fix_priors_shape",
        "_generate_sample_from_state",
        "_get_n_fit_scalars_per_param",
        "_init",
        "_init_covar_priors",
        "_initialize_sufficient_statistics",
        "_needs_init",
        "_needs_sufficient_statistics_for_covars",
        "_needs_sufficient_statistics_for_mean",
        "_score",
        "_score_log",
        "_score_scaling",
    }
)
ALTERNATIVES = (
    "For your own densities use hmmx.Precomputed or subclass hmmx.Emissions; "
    "to hold parameters still use hmmx.fit(..., fixed=...)."
)


class UnsupportedError(HMMError, NotImplementedError):
    """A part of hmmlearn that the adapter leaves out."""


def refuse_hooks(owner: type, names: Iterable[str]) -> None:
    if overridden := sorted(HOOKS.intersection(names)):
        raise UnsupportedError(
            f"{owner.__name__} overrides {', '.join(overridden)}, but hmmx does not call "
            f"hmmlearn's underscore hooks, so that would have no effect. {ALTERNATIVES}"
        )
