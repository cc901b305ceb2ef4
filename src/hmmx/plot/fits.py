"""Every plot of a model also takes the fit that holds it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hmmx.errors import HMMError
from hmmx.model import HMM

if TYPE_CHECKING:
    from hmmx.learning import Fit


def model_of(given: HMM | Fit) -> HMM:
    # Importing Fit to test for it would load all of hmmx.learning for a plot of a plain model.
    if not isinstance(model := getattr(given, "model", given), HMM):
        raise HMMError(f"a plot takes an HMM or a Fit, not a {type(given).__name__}.")
    return model
