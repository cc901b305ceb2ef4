"""Pictures of models, data and fits. Each function returns a Matplotlib figure.

Each also takes `figure=`, a figure or subfigure to draw in instead of a new one from pyplot.
"""

try:
    import matplotlib  # noqa: F401
except ModuleNotFoundError:
    _HINT = "hmmx.plot needs Matplotlib. Install it with: pip install 'hmmx[plot]'"
    raise ModuleNotFoundError(_HINT, name="matplotlib") from None

from hmmx.plot.covariates import probabilities
from hmmx.plot.diagnostics import history, residuals
from hmmx.plot.diagram import transitions
from hmmx.plot.distributions import emissions
from hmmx.plot.durations import stays
from hmmx.plot.means import means
from hmmx.plot.series import states

__all__ = [
    "emissions",
    "history",
    "means",
    "probabilities",
    "residuals",
    "states",
    "stays",
    "transitions",
]
