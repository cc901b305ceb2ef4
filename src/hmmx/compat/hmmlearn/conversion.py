"""From an estimator, ours or hmmlearn's own, to a native model."""

from typing import Any

from hmmx.compat.hmmlearn import hmm
from hmmx.compat.hmmlearn.scope import UnsupportedError, refuse_hooks
from hmmx.model import HMM

_ATTRIBUTES = (
    *("n_components", "n_features", "n_mix", "n_trials", "covariance_type"),
    *("startprob_", "transmat_", "emissionprob_", "lambdas_", "weights_", "means_"),
)


def to_native(estimator: Any) -> HMM:
    """The `hmmx.HMM` with an estimator's present parameters. It shares no memory with them."""
    if isinstance(estimator, hmm.BaseHMM):
        return estimator.to_native()
    kind = type(estimator)
    theirs = [each for each in kind.__mro__ if each.__module__.partition(".")[0] == "hmmlearn"]
    if not theirs or theirs[0].__name__ not in set(hmm.__all__) - {"BaseHMM"}:
        raise UnsupportedError(
            f"a {kind.__name__} cannot be converted. Give a CategoricalHMM, GaussianHMM, GMMHMM, "
            "MultinomialHMM or PoissonHMM."
        )
    for owner in (estimator, *kind.__mro__[: kind.__mro__.index(theirs[0])]):
        refuse_hooks(kind, vars(owner))

    twin: hmm.BaseHMM = getattr(hmm, theirs[0].__name__)()
    # hmmlearn's `GaussianHMM.covars_` has the wrong shape after a spherical fit.
    for name in (*_ATTRIBUTES, "_covars_" if isinstance(twin, hmm.GaussianHMM) else "covars_"):
        if hasattr(estimator, name):
            setattr(twin, name, getattr(estimator, name))
    return twin.to_native()
