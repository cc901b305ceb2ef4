"""Opening files: `-` is standard input or output, compression is undone, and writing is atomic."""

import io
import os
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO, TypeAlias

from hmmx.errors import HMMError

PathLike: TypeAlias = str | os.PathLike[str]


def display_name(path: PathLike) -> str:
    """What messages call this input."""
    return "standard input" if str(path) == "-" else str(path)


@contextmanager
def open_bytes(path: PathLike) -> Iterator[io.BufferedReader]:
    """Open a file or pipe for reading, decompressed."""
    from xopen import xopen

    try:
        with _open_raw(path) as raw, xopen(raw, "rb", threads=0) as stream:
            yield stream  # type: ignore[misc]
    except (EOFError, zlib.error) as error:
        raise HMMError(f"{display_name(path)} is damaged or cut short: {error}.") from None


@contextmanager
def open_text(path: PathLike) -> Iterator[TextIO]:
    """Open a file or pipe of UTF-8 text, with any line ends and perhaps a byte-order mark."""
    with open_bytes(path) as stream:
        text = io.TextIOWrapper(stream, encoding="utf-8-sig")
        try:
            yield text
        except UnicodeDecodeError:
            raise HMMError(f"{display_name(path)} is not UTF-8 text. Save it as UTF-8.") from None


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only if the block succeeds."""
    target = Path(path)
    if target.exists() and not target.is_file():
        yield target  # a pipe or device, such as /dev/null, must stay what it is
        return
    target = target.resolve()  # replace the file behind a link, not the link
    draft = target.with_name(f".{os.urandom(6).hex()}{target.suffix}")
    try:
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def open_output(path: PathLike | None) -> Iterator[TextIO]:
    """Standard output, or a UTF-8 file that appears whole or not at all; gzipped if named `.gz`."""
    if path is None or str(path) == "-":
        yield sys.stdout
        return

    from xopen import xopen

    with atomic_path(path) as draft, xopen(draft, "wt", newline="", threads=0) as stream:
        yield stream


@contextmanager
def _open_raw(path: PathLike) -> Iterator[BinaryIO]:
    if str(path) == "-":
        yield sys.stdin.buffer
    else:
        with Path(path).open("rb") as file:
            yield file
