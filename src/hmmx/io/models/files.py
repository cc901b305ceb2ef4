"""Model files: JSON or TOML whose keys are the constructors' arguments. Loading runs no code."""

import json
import re
from collections import Counter
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from hmmx import limits
from hmmx.errors import HMMError, suggestion
from hmmx.io.cells import FENCE
from hmmx.io.models.documents import from_document, to_document
from hmmx.io.streams import PathLike, about, open_output, open_text
from hmmx.model import HMM

# Python's TOML parser takes quadratic time over a key like a.a.a…
_DEEP_KEY = re.compile(
    rf"""(?:\.\s*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')\s*+){{{limits.MAX_NESTING}}}"""
)
_LONGEST_TYPED_LINE = 1_000
_SLIPS = {
    "[“”‘’]": 'Use straight quotation marks: "text".',
    r"[=:,[]\s*\d+ */ *\d": 'Put ratios in quotes: "1/3".',
    r"\d ?%": "Write 70% as 0.7.",
    r"[=:,[]\s*\.\d": "Write .7 as 0.7.",
    r"[=:] *\d+,\d": "Write 0,7 as 0.7.",
    r"(?:[=:] *\[?) *[^\W\d_]": 'Put names in quotes: "categorical".',
}
_INNERMOST_LIST = re.compile(r"\[\n((?:[^\[\]{}\n]++\n)++) *\]")


def load(path: PathLike) -> HMM:
    """Read a model from a JSON or TOML file, which may be gzipped."""
    with open_text(path) as file, about(path):
        if Path(path).is_file():
            _check_length(Path(path).stat().st_size)
        text = file.read(limits.MAX_MODEL_FILE_BYTES + 1)  # a pipe or a gzip hides its length
        _check_length(len(text))
        return loads(text)


def save(model: HMM, path: PathLike) -> None:
    """Write a model as TOML if the name says so, or else as JSON. The file appears whole or not
    at all, and loading it gives back the same bits."""
    is_toml = ".toml" in Path(str(path).lower()).suffixes[-2:]
    text = dumps(model, "toml" if is_toml else "json")
    with about(path):
        _check_length(len(text.encode()))
    with open_output(path) as file:
        file.write(text)


def loads(text: str) -> HMM:
    """The model in some JSON or TOML text."""
    document = _parse(re.sub(f"(?m)^{FENCE}.*", "", text))
    _check_nesting(document)
    return from_document(document)


def dumps(model: HMM, format: Literal["json", "toml"] = "json") -> str:
    """The text of a model's file, with each row of numbers on one line."""
    import msgspec
    import tomli_w

    document = to_document(model)
    if format == "toml":
        text = tomli_w.dumps(document)
    else:
        text = msgspec.json.format(msgspec.json.encode(document)).decode() + "\n"
    return _INNERMOST_LIST.sub(_on_one_line, text)


def example(name: str) -> HMM:
    """A packaged model: activities, boxes, casino, gc-content, umbrella or weather."""
    return loads(example_text(name))


def example_text(name: str) -> str:
    if name not in (names := example_names()):
        raise HMMError(f"there is no example {name!r}. {suggestion(name, names)}")
    return files(__package__).joinpath("examples", f"{name}.toml").read_text(encoding="utf-8")


def example_names() -> list[str]:
    return sorted(Path(file.name).stem for file in (files(__package__) / "examples").iterdir())


def _parse(text: str) -> Any:
    import tomllib

    is_json = re.match(r"\s*\{", text)
    if not is_json and _DEEP_KEY.search(text):
        raise _too_deep()
    try:
        # msgspec is faster, but silently keeps the last of two equal keys.
        document = json.loads(text, object_pairs_hook=_mapping) if is_json else tomllib.loads(text)
        if is_json and re.search(r"\\u[dD]", text):
            json.dumps(document, ensure_ascii=False).encode()  # half a surrogate pair is no text
        return document
    except RecursionError:
        raise _too_deep() from None
    except HMMError:
        raise
    except ValueError as error:
        raise HMMError(
            f"it is not a model in valid {'JSON' if is_json else 'TOML or JSON'}: {error}. "
            + _remedy(text, str(error))
        ) from None


def _remedy(text: str, complaint: str) -> str:
    """Advice on the line that a parser complains of."""
    place = re.search(r"line (\d+)", complaint)
    line = text.split("\n")[int(place[1]) - 1][:_LONGEST_TYPED_LINE] if place else ""
    remedies = (remedy for slip, remedy in _SLIPS.items() if re.search(slip, line))
    return next(remedies, "See `hmmx example weather`.")


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise HMMError(f"the key {key!r} appears twice in one object. Keep one of them.")
    return mapping


def _check_length(length: int) -> None:
    if length > limits.MAX_MODEL_FILE_BYTES:
        raise HMMError(
            f"a model file may be at most {limits.MAX_MODEL_FILE_BYTES >> 20} MB. "
            "Use fewer states or symbols, or sparse transitions."
        )


def _check_nesting(document: Any) -> None:
    level = [document]
    for _ in range(limits.MAX_NESTING):
        rows = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for row in rows for item in row if type(item) in (dict, list)]
    if level:
        raise _too_deep()


def _too_deep() -> HMMError:
    return HMMError(f"its lists and mappings are nested more than {limits.MAX_NESTING} deep.")


def _on_one_line(match: re.Match[str]) -> str:
    return f"[{' '.join(map(str.strip, match[1].split(chr(10)))).rstrip(', ')}]"
