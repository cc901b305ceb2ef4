"""Scoring and fitting on Dask, for collections too large for one machine or for its memory.

A bag's items are sequences in any form that a model takes, or `Sequences` of them.
"""

try:
    import dask  # noqa: F401
except ModuleNotFoundError:
    _HINT = "hmmx.distributed needs Dask. Install it with: pip install 'hmmx[dask]'"
    raise ModuleNotFoundError(_HINT, name="dask") from None

from hmmx.distributed.files import read
from hmmx.distributed.fitting import fit
from hmmx.distributed.scoring import log_likelihood

__all__ = ["fit", "log_likelihood", "read"]
