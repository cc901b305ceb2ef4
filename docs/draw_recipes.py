"""Redraw the pictures of the recipes, by running each page's own code.

python docs/draw_recipes.py [PAGE...]
"""

import contextlib
import re
import sys
import tempfile
from pathlib import Path

import matplotlib
from PIL import Image

DOCS = Path(__file__).resolve().parent
N_COLOURS = 128  # A palette keeps the files small.


def draw(page: Path) -> None:
    text = page.read_text(encoding="utf-8")
    code = "".join(re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        exec(compile(code, page.name, "exec"), {})
        for name in re.findall(r"\]\(\.\./images/(.+?)\)", text):
            with Image.open(name) as picture:
                small = picture.convert("RGB").quantize(N_COLOURS, Image.Quantize.MAXCOVERAGE)
                small.save(DOCS / "images" / name, optimize=True)


if __name__ == "__main__":
    matplotlib.use("agg")
    for page in sys.argv[1:] or sorted(DOCS.glob("recipes/*.md")):
        draw(Path(page))
