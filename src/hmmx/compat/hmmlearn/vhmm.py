"""The names in `hmmlearn.vhmm`. They can be imported, and explain themselves when used."""

from hmmx.compat.hmmlearn.scope import UnsupportedError


class _Variational:
    def __init__(self, *arguments: object, **options: object) -> None:
        name = type(self).__name__
        raise UnsupportedError(
            f"{name} is not provided: hmmx has no variational inference. Keep hmmlearn for it, "
            f"or use hmm.{name.removeprefix('Variational')} with priors."
        )


class VariationalCategoricalHMM(_Variational):
    """Not provided."""


class VariationalGaussianHMM(_Variational):
    """Not provided."""
