import re
from pathlib import Path

from hmmx import limits


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text(encoding="utf-8")
    rows = re.findall(r"\| ([\d,]+)( MB)?[^|]* \| `(MAX_\w+)` \|", page)
    stated = {name: int(size.replace(",", "")) << 20 * bool(unit) for size, unit, name in rows}
    assert stated == {name: size for name, size in vars(limits).items() if name.startswith("MAX_")}
