"""What the coefficients of every formula share: names, a prior, and a test for running off.

A part calls them "coefficients", and their last axis is the formula's terms.
"""

import numpy as np

from hmmx.arrays import Booleans, Floats
from hmmx.data.alphabet import Alphabet
from hmmx.data.formulas import Formula
from hmmx.parameters.derivatives import BlockDerivatives
from hmmx.parameters.newton import inverse_root
from hmmx.parameters.rules import Rules

NAME = "coefficients"
TERM = "term"

# With less information than this, a change of 30 in a typical row's predictor is within one error.
_LEAST_INFORMATION = 1e-3
_LEAST_INFORMATION_A_ROW = 1e-5
_LEAST_SHARE = 0.1


def term_names(formula: Formula) -> Alphabet:
    """The last of a part's `axes`, which lets users speak of a coefficient by its term."""
    return Alphabet(formula.terms, TERM)


def log_prior(rules: Rules, values: Floats) -> float:
    """PseudoData stands for a normal prior, with mean total / count and precision count."""
    if (prior := rules.pseudo_data(NAME)) is None:
        return 0.0
    means = prior.total / np.where(prior.count > 0, prior.count, 1)
    return -0.5 * float((prior.count * (values - means) ** 2).sum())


def with_prior(rules: Rules, values: Floats, blocks: BlockDerivatives) -> BlockDerivatives:
    """Derivatives by the coefficients alone, with those of any prior added."""
    if (prior := rules.pseudo_data(NAME)) is None:
        return blocks
    shape = blocks.gradient.shape
    pulls, precisions = prior.total - prior.count * values, prior.count.reshape(shape)
    return blocks + BlockDerivatives(pulls.reshape(shape), precisions[..., None] * np.eye(shape[1]))


def tied_entries(rules: Rules, values: Floats) -> Booleans:
    """The coefficients that equal another, and so draw on its information too."""
    classes = rules.ties.get(rules.prefix + NAME)
    if classes is None:
        return np.zeros(values.shape, bool)
    sizes = np.bincount(np.concatenate(list(rules.ties.values()), axis=None))
    is_tied: Booleans = sizes[classes] > 1
    return is_tied


def unbounded(information: Floats, squares: Floats, count: float, moving: Booleans) -> Booleans:
    """The coefficients that could go on growing at no cost to the fit.

    Args:
        information: B×n×n, for groups that each hold whole rows of coefficients.
        squares: P×P, the mean products of the terms. They put a change on the predictor's scale.
        count: the number of rows, times their weights.
        moving: the entries that the fit could choose, in the shape of the coefficients.
    """
    least = min(_LEAST_INFORMATION, _LEAST_INFORMATION_A_ROW * count)
    scale = np.kron(np.eye(information.shape[1] // len(squares)), squares)
    found = np.zeros(information.shape[:2], bool)
    for group, chosen in enumerate(moving.reshape(found.shape)):
        if not (chosen := chosen & (scale.diagonal() > 0)).any():
            continue
        among = np.ix_(chosen, chosen)
        root = inverse_root(scale[among])
        bends, directions = np.linalg.eigh(root.T @ information[group][among] @ root)
        sizes = abs(root @ directions[:, bends < least]) * np.sqrt(scale.diagonal()[chosen, None])
        found[group, chosen] = (sizes > _LEAST_SHARE * sizes.max(axis=0, initial=0)).any(axis=1)
    return found.reshape(moving.shape)
