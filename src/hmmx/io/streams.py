"""Opening files: `-` is standard input or output, compression is undone, and writing is atomic."""

import bz2
import codecs
import io
import lzma
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from gzip import BadGzipFile
from pathlib import Path
from typing import Any, BinaryIO, TextIO, TypeAlias

from hmmx.errors import HMMError

PathLike: TypeAlias = str | os.PathLike[str]

_OPEN_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/\w+)/fd/\d+")
_BGZIP_OPENING = re.compile(rb"\x1f\x8b\x08\x04.{6}\x06\x00BC", re.DOTALL)
_BGZIP_ENDING = bytes.fromhex("1b0003000000000000000000")  # of the empty block that ends a file
_COMPRESSION_MODULE = re.compile("zlib|isal|igzip|lzma|zstd")
_DECOMPRESSORS: dict[type, Callable[[], Any]] = {
    bz2.BZ2File: bz2.BZ2Decompressor,
    lzma.LZMAFile: lzma.LZMADecompressor,
}
_PACKED_BYTES = 8192


def display_name(path: PathLike) -> str:
    """What messages call this input."""
    return "standard input" if str(path) == "-" else str(path)


@contextmanager
def open_bytes(path: PathLike) -> Iterator[io.BufferedReader]:
    """Open a file or pipe for reading, decompressed and past any UTF-8 byte-order mark."""
    from xopen import xopen

    name = display_name(path)
    try:
        with _open_raw(path) as raw, xopen(raw, "rb", threads=0) as inflated:
            strict = _DECOMPRESSORS.get(type(inflated))
            source: Any = _EveryStream(raw, strict) if strict else inflated
            stream: io.BufferedReader = io.BufferedReader(source)
            if stream.peek().startswith(codecs.BOM_UTF8):
                stream.read(len(codecs.BOM_UTF8))
            yield stream
    except UnicodeDecodeError:
        raise HMMError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None
    except Exception as error:
        # xopen picks among several decompressors, and each has an error class of its own.
        module = type(error).__module__
        if isinstance(error, EOFError | BadGzipFile) or _COMPRESSION_MODULE.search(module):
            raise HMMError(f"{name} is damaged or cut short: {error}.") from None
        raise


@contextmanager
def open_text(path: PathLike) -> Iterator[TextIO]:
    """Open a file or pipe of UTF-8 text, with any line ends and perhaps a byte-order mark."""
    with open_bytes(path) as stream:
        yield io.TextIOWrapper(stream, encoding="utf-8")


@contextmanager
def about(path: PathLike) -> Iterator[None]:
    """Put the file's name in front of any complaint about what is in it."""
    try:
        yield
    except HMMError as error:
        raise HMMError(f"{display_name(path)}: {error}") from None


def fraction_read(stream: BinaryIO | TextIO) -> float | None:
    """How far into its file a stream has read, compressed or not. None for a pipe."""
    try:
        return os.lseek(stream.fileno(), 0, os.SEEK_CUR) / os.fstat(stream.fileno()).st_size
    except (OSError, ZeroDivisionError):
        return None


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only if the block succeeds."""
    target = Path(path)
    if _is_open_descriptor(target) or (target.exists() and not target.is_file()):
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
    if _is_open_descriptor(path):
        with Path(path).open("a", encoding="utf-8", newline="") as stream:
            yield stream
        return

    from xopen import xopen

    with atomic_path(path) as draft, xopen(draft, "wt", newline="", threads=0) as stream:
        yield stream


@contextmanager
def _open_raw(path: PathLike) -> Iterator[BinaryIO]:
    if str(path) == "-":
        if sys.stdin.closed:
            raise HMMError("Standard input can be read only once. Name a file for the other input.")
        yield sys.stdin.buffer
    else:
        with Path(path).open("rb") as file:
            if file.seekable():
                _check_bgzip_is_whole(file)
            yield file


class _EveryStream(io.RawIOBase):
    """Joined bzip2 or xz streams. Python's own files take a damaged later one for the end."""

    def __init__(self, raw: BinaryIO, new_decompressor: Callable[[], Any]) -> None:
        self._raw, self._new_decompressor = raw, new_decompressor
        self._decompressor = new_decompressor()

    def readable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._raw.fileno()

    def readinto(self, buffer: Any) -> int:
        inflated = b""
        while not inflated:
            packed = b""
            if self._decompressor.eof:
                # Zeros may pad the space after a stream.
                packed = self._decompressor.unused_data.lstrip(b"\0")
                while not packed:
                    if not (packed := self._raw.read(_PACKED_BYTES)):
                        return 0
                    packed = packed.lstrip(b"\0")
                self._decompressor = self._new_decompressor()
            elif self._decompressor.needs_input and not (packed := self._raw.read(_PACKED_BYTES)):
                raise EOFError("it ends in the middle of a stream")
            try:
                inflated = self._decompressor.decompress(packed, len(buffer))
            except OSError as error:  # bzip2 has no error class of its own.
                raise EOFError(error) from None
        buffer[: len(inflated)] = inflated
        return len(inflated)


def _is_open_descriptor(path: PathLike) -> bool:
    """Whether the shell has opened this already, perhaps to add to a log that must not be lost."""
    return _OPEN_DESCRIPTOR.fullmatch(str(Path(path).absolute())) is not None


def _check_bgzip_is_whole(file: io.BufferedReader) -> None:
    """Cut between two blocks, a bgzip file is still valid gzip."""
    if _BGZIP_OPENING.match(file.peek()):
        file.seek(-len(_BGZIP_ENDING), os.SEEK_END)
        if file.read() != _BGZIP_ENDING:
            raise EOFError("bgzip's end-of-file block is missing")
        file.seek(0)
