"""Model files, and the packaged examples."""

from hmmx.io.models.files import dumps, example, example_names, example_text, load, loads, save

__all__ = ["dumps", "example", "example_names", "example_text", "load", "loads", "save"]
