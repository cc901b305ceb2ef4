from itertools import islice

from hmmx import precompile
from hmmx.emissions import FAMILIES
from hmmx.engine.kernels.forward_backward import smooth_pieces


def test_compile_reaches_the_kernels_that_few_inputs_need(command, monkeypatch):
    # The whole list takes minutes.
    families, inputs = precompile._families()[:1], list(islice(precompile._engine_inputs(), 2))
    monkeypatch.setattr(precompile, "_families", lambda: families)
    monkeypatch.setattr(precompile, "_engine_inputs", lambda: inputs)
    assert command("compile") == ""
    likes = {str(work[0]) for work, *_ in smooth_pieces.signatures}
    assert sum(like.startswith("Wide") for like in likes) == 2  # On one lane, and on many.


def test_every_family_with_a_density_of_its_own_is_compiled():
    left_out = set(FAMILIES.values()) - set(map(type, precompile._families()))
    assert {kind.__name__ for kind in left_out} == {"Autoregressive", "Columns", "Precomputed"}
