"""hmmlearn 0.3.3's estimators: `from hmmx.compat.hmmlearn import hmm`."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError("hmmx.compat.hmmlearn needs scikit-learn: pip install 'hmmx[sklearn]'")

from hmmx.compat.hmmlearn import base, hmm, vhmm
from hmmx.compat.hmmlearn.conversion import to_native
from hmmx.compat.hmmlearn.scope import UnsupportedError

__all__ = ["UnsupportedError", "base", "hmm", "to_native", "vhmm"]
