"""Learning models from data, by Baum-Welch."""

from hmmx.learning.data.partitions import Examples, Partitions
from hmmx.learning.fitting import fit
from hmmx.learning.residuals import pseudo_residuals
from hmmx.learning.results import Fit, Progress, Selection
from hmmx.learning.selection import select

__all__ = [
    "Examples",
    "Fit",
    "Partitions",
    "Progress",
    "Selection",
    "fit",
    "pseudo_residuals",
    "select",
]
