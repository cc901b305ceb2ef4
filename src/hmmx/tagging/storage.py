"""Tagger files: the counts, as JSON. Loading estimates the probabilities from them again."""

from typing import Annotated, Literal

import msgspec
import numpy as np

from hmmx import limits
from hmmx.errors import HMMError
from hmmx.io.streams import PathLike, display_name, open_output, open_text
from hmmx.tagging.corpus import Column
from hmmx.tagging.counts import MOST_OWN_LABELS, SHARED_GROUPS, Counts

_FORMAT = 1

_Index = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
_Count = Annotated[int, msgspec.Meta(ge=1, lt=2**53)]
_NOT_EMPTY = msgspec.Meta(min_length=1)


class _Header(msgspec.Struct):
    kind: Literal["tagger"]
    format: int


class _File(_Header):
    column: Column
    tags: list[str]
    words: list[str]
    own_words: Annotated[list[str], msgspec.Meta(max_length=MOST_OWN_LABELS)]
    lexicon: Annotated[list[tuple[_Index, _Index, _Count]], _NOT_EMPTY]
    trigrams: Annotated[list[tuple[_Index, _Index, _Index, _Index, _Index, _Count]], _NOT_EMPTY]


def write(path: PathLike, counts: Counts, column: Column) -> None:
    names = counts.tags, counts.words, counts.own_words
    file = _File(
        "tagger", _FORMAT, column, *names, counts.lexicon.tolist(), counts.trigrams.tolist()
    )
    with open_output(path) as output:
        # NumPy's strings are a subclass of str, which msgspec hands to the hook.
        print(msgspec.json.encode(file, enc_hook=str).decode(), file=output)


def read(path: PathLike) -> tuple[Counts, Column]:
    name = display_name(path)
    with open_text(path) as stream:
        text = stream.read(limits.MAX_TAGGER_FILE_SIZE + 1)
    if len(text) > limits.MAX_TAGGER_FILE_SIZE:
        raise _not_a_tagger(name, f"it has over {limits.MAX_TAGGER_FILE_SIZE:,} characters")
    try:
        if (version := msgspec.json.decode(text, type=_Header).format) != _FORMAT:
            raise HMMError(
                f"{name} has format {version}, and this hmmx reads {_FORMAT}. Upgrade it."
            )
        file = msgspec.json.decode(text, type=_File)
    except (msgspec.DecodeError, RecursionError) as error:
        raise _not_a_tagger(name, str(error)) from None
    tables = np.array(file.lexicon), np.array(file.trigrams)
    counts = Counts(file.tags, file.words, file.own_words, *tables)
    if not _is_consistent(counts):
        raise _not_a_tagger(name, "its counts do not match its words and tags")
    return counts, file.column


def _is_consistent(counts: Counts) -> bool:
    """Kernels trust their indices, so every one is checked here."""
    words, tags, _ = counts.lexicon.T
    n_tags, n_groups = len(counts.tags), SHARED_GROUPS + len(counts.own_words)
    next_groups, next_tags = counts.trigrams[:, 3:5].T
    own_labels = np.unique((next_groups * (n_tags + 1) + next_tags)[next_groups >= SHARED_GROUPS])
    return bool(
        np.array_equal(np.unique(words), np.arange(len(counts.words)))
        and np.array_equal(np.unique(tags), np.arange(n_tags))
        and (counts.trigrams[:, [0, 2, 4]] <= n_tags).all()
        and not next_groups[next_tags == n_tags].any()
        and (counts.trigrams[:, [1, 3]] < n_groups).all()
        and len(own_labels) <= MOST_OWN_LABELS
        and (counts.labels[counts.trigrams[:, 1], counts.trigrams[:, 2]] >= 0).all()
        and (counts.labels.max(axis=1) >= 0).all()
    )


def _not_a_tagger(name: str, reason: str) -> HMMError:
    return HMMError(f"{name} is not a tagger file: {reason}. Make one with `hmmx tagger train`.")
