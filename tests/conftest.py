from pathlib import Path

import pytest
from hypothesis import settings

from hmmx.engine.simd.allowance import always_compiled

# No deadline: the first example of a test may have to compile a kernel.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _compiled_kernels():
    """Tests are of compiled code, whether or not an earlier run has left that on disk."""
    with always_compiled():
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of published cases and real data, which is kept outside the project."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the cases and data in ../shared")
    return folder
