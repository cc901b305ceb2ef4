"""`hmmx tagger`: train, apply and evaluate a part-of-speech tagger."""

import json
import sys
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from hmmx.cli.options import OutputOption
from hmmx.cli.output import print_table, protect_inputs
from hmmx.errors import HMMError
from hmmx.io.streams import display_name, open_output
from hmmx.progress import progress

app = Typer(
    help="Train, apply and evaluate a part-of-speech tagger.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_SENTENCES_AT_ONCE = 2_000

# As in hmmx.tagging, which is too slow to import for --help.
Column = Literal["upos", "xpos", "upos+feats"]
TaggerArgument = Annotated[
    Path, Argument(metavar="TAGGER", help="A file written by `hmmx tagger train`.")
]
TaggedArgument = Annotated[
    list[Path],
    Argument(
        metavar="DATA",
        help="CoNLL-U, or word/TAG text with one sentence a line. "
        "May be gzipped; - is standard input.",
    ),
]


@app.command()
def train(
    data: TaggedArgument,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The tagger file to write.")
    ],
    column: Annotated[
        Column, Option("--column", "-c", case_sensitive=False, help="The CoNLL-U tags to learn.")
    ] = "upos",
) -> None:
    """Learn a tagger from tagged sentences."""
    from hmmx.tagging import Tagger

    protect_inputs(output, *data)
    sentences = _read_all(data, column)
    tagger = Tagger.train(sentences, column)
    tagger.save(output)
    n_words = sum(map(len, sentences))
    print(f"Learnt {len(tagger.tags):,} tags from {n_words:,} words.", file=sys.stderr)


@app.command()
def tag(
    tagger_file: TaggerArgument,
    data: Annotated[
        list[Path] | None,
        Argument(
            metavar="DATA",
            help="CoNLL-U, or tokenised text with one sentence a line. "
            "May be gzipped. By default, standard input.",
        ),
    ] = None,
    confidence: Annotated[
        bool, Option("--confidence", help="Add each tag's posterior probability.")
    ] = False,
    output: OutputOption = None,
) -> None:
    """Tag sentences. CoNLL-U stays CoNLL-U; text becomes word/TAG."""
    from hmmx.tagging import Tagger
    from hmmx.tagging.corpus import read_sentences

    data = data or [Path("-")]
    protect_inputs(output, tagger_file, *data)
    tagger = Tagger.load(tagger_file)
    sentences = (sentence for path in data for sentence in read_sentences(path))
    with open_output(output) as file, progress("Tagging") as update:
        while batch := list(islice(sentences, _SENTENCES_AT_ONCE)):
            if confidence:
                for sentence in batch:
                    rows = tagger.tag_with_confidence(sentence.words)
                    tags, values = [tag for _, tag, _ in rows], [value for *_, value in rows]
                    file.write(sentence.render(tagger.column, tags, values))
            else:
                results = tagger.tag_sents(sentence.words for sentence in batch)
                for sentence, pairs in zip(batch, results, strict=True):
                    file.write(sentence.render(tagger.column, [tag for _, tag in pairs], ()))
            update(advance=len(batch))


@app.command()
def evaluate(
    tagger_file: TaggerArgument,
    data: TaggedArgument,
    confusions: Annotated[
        int, Option(min=0, metavar="N", help="How many of the commonest confusions to list.")
    ] = 10,
    output_format: Annotated[Literal["table", "json"], Option("--format", "-f")] = "table",
) -> None:
    """Compare a tagger's tags with the right ones."""
    from hmmx.tagging import Tagger

    tagger = Tagger.load(tagger_file)
    result = tagger.evaluate(_read_all(data, tagger.column))
    commonest = [(*tags, count) for tags, count in result.confusions.most_common(confusions)]
    header = ["right", "tagged", "count"]
    if output_format == "json":
        listed = [dict(zip(header, row, strict=True)) for row in commonest]
        print(json.dumps(vars(result) | {"confusions": listed}, indent=2))
        return
    print(f"Accuracy: {result.accuracy:.2%} of {result.n_words:,} words")
    if result.unknown_accuracy is not None:
        print(f"Unknown words: {result.unknown_accuracy:.2%} of {result.n_unknown:,}")
    if commonest:
        print("\nCommonest confusions")
        print_table(header, commonest)


def _read_all(paths: list[Path], column: Column) -> list[list[tuple[str, str]]]:
    from hmmx.tagging import read_tagged

    sentences = [sentence for path in paths for sentence in read_tagged(path, column)]
    if not sentences:
        names = ", ".join(map(display_name, paths))
        raise HMMError(f"There are no tagged words in {names}. Give CoNLL-U or word/TAG text.")
    return sentences
