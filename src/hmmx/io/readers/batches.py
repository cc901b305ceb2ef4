"""A staged table, handed over in bounded batches of sequences."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from hmmx.io.readers import records
from hmmx.io.readers.columns import Choice
from hmmx.io.readers.database import Database
from hmmx.io.readers.records import Coded, Records, Request
from hmmx.io.readers.sources import Source
from hmmx.io.readers.staging import BLANK_LINE, DATA


class _Id(NamedTuple):
    name: str
    length: int
    first_row: int
    last_row: int


class Batches:
    """Reads `cells`, or with an id column `grouped`, in which each id's rows lie together."""

    def __init__(
        self, database: Database, source: Source, choice: Choice, request: Request
    ) -> None:
        self._database, self._source, self._choice = database, source, choice
        self._request = request
        self._table, self._row = (
            ("cells", "rowid") if choice.by is None else ("grouped", "file_row")
        )
        symbolic = (n for at, n in enumerate(choice.observed) if request.holds_symbols(at))
        self._texts = {n: self._enumerate(n) for n in symbolic}
        # Blank lines that end a file are an editor's; those before a value are missing steps.
        self._n_rows = self._value(
            f"SELECT coalesce(max(rowid) + 1, 0) FROM cells WHERE kind = {DATA}"
        )

    def read(self, name: str) -> Iterator[Records]:
        """`name` is what to call the sequence of a table that has only one."""
        if self._choice.by is None:
            yield from self._pieces(name, 0, self._n_rows)
            return
        start, size = 0, self._request.batch_steps
        for runs in records.batched(
            self._runs(), lambda run: sum(each.length for each in run), size
        ):
            ids = list(chain.from_iterable(runs))
            is_long = self._request.in_pieces and ids[-1].length > size
            if whole := ids[: len(ids) - is_long]:
                names, lengths, *_ = zip(*whole, strict=True)
                yield self._fetch(list(names), lengths, start, start + sum(lengths))
                start += sum(lengths)
            if is_long:
                yield from self._pieces(ids[-1].name, start, start + ids[-1].length)
                start += ids[-1].length

    def _enumerate(self, n: int) -> list[str]:
        """The distinct texts of a column, in the order of the codes that `_fetch` gives them."""
        self._database.execute(f"""
            CREATE TYPE texts{n} AS ENUM (
                SELECT v{n} FROM cells WHERE kind <= {BLANK_LINE} UNION SELECT '' ORDER BY 1)""")
        return list(map(str.strip, self._value(f"SELECT enum_range(NULL::texts{n})")))

    def _runs(self) -> Iterator[list[_Id]]:
        """The ids as first met. Where the order of rows is to be kept, those whose rows mingle
        come as one run, so that no batch parts them."""
        by, keep = f"label{self._choice.by}", self._request.keep
        self._database.execute(f"""
            CREATE TABLE ids AS
                SELECT {by}, count(*), min(rowid) AS first_row, max(rowid)
                FROM cells WHERE kind = {DATA} GROUP BY {by} ORDER BY first_row""")
        self._database.execute(f"""
            CREATE TABLE grouped AS
                SELECT cells.rowid AS file_row, cells.* {"" if keep else f"EXCLUDE ({by})"}
                FROM cells JOIN ids USING ({by}) ORDER BY first_row, file_row""")
        self._database.execute("DROP TABLE cells")
        ids = self._database.connection.cursor().execute("FROM ids")
        run: list[_Id] = []
        reach = 0
        while page := ids.fetchmany(records.BATCH_SEQUENCES):
            for each in map(_Id._make, page):
                if run and (not keep or each.first_row > reach):
                    yield run
                    run = []
                run.append(each)
                reach = max(reach, each.last_row)
        if run:
            yield run

    def _pieces(self, name: str, start: int, stop: int) -> Iterator[Records]:
        size = self._request.batch_steps if self._request.in_pieces else stop + 1
        for first in range(start, stop, size):
            last = min(first + size, stop)
            yield self._fetch([name], None, first, last, unfinished=last < stop)

    def _fetch(
        self,
        names: list[str],
        lengths: Sequence[int] | None,
        start: int,
        stop: int,
        unfinished: bool = False,
    ) -> Records:
        observed, header = self._choice.observed, self._source.layout.names
        kept = self._choice.labels if self._request.keep else []
        by = self._choice.by if self._request.keep else None
        selected = [
            *(
                f"enum_code(v{n}::texts{n}) AS v{n}" if n in self._texts else f"v{n}"
                for n in observed
            ),
            *(f"label{n}" for n in kept),
            *["file_row"] * (by is not None),
        ]
        rows = (
            f"FROM {self._table} WHERE rowid >= {start} AND rowid < {stop} AND kind <= {BLANK_LINE}"
        )
        arrays: Any = self._database.execute(f"SELECT {', '.join(selected)} {rows}").fetchnumpy()
        values = {n: arrays[f"v{n}"] for n in observed}

        def locate(step: int) -> str:
            return self._source.row(
                self._value(f"SELECT {self._row} {rows} LIMIT 1 OFFSET {step}")
            )[0]

        def title(n: int) -> str:
            is_usable = self._source.layout.header and header[n] and header.count(header[n]) == 1
            return header[n] if is_usable else f"column{n + 1}"

        return Records(
            names=names,
            lengths=np.array(lengths or [len(values[observed[0]])]),
            columns={
                title(n): Coded(v, self._texts[n]) if n in self._texts else v
                for n, v in values.items()
            },
            locate=locate,
            kept={title(n): arrays[f"label{n}"] for n in kept},
            by=None if by is None else title(by),
            file_order=None if by is None else arrays["file_row"].argsort(kind="stable"),
            unfinished=unfinished,
            fraction_read=stop / self._n_rows,
        )

    def _value(self, query: str) -> Any:
        return self._database.first_row(query)[0]
