"""A table's observations, parsed by DuckDB into the table `cells`, and checked.

The whole table is checked before the first batch, so a fault in its last row spoils no output.
What does not fit in DuckDB's memory allowance waits in a temporary folder.
"""

from typing import NoReturn

from hmmx.errors import HMMError
from hmmx.io.cells import MISSING, is_figure
from hmmx.io.readers.columns import Choice
from hmmx.io.readers.database import Database
from hmmx.io.readers.layout import NumberStyle, choose_number_style
from hmmx.io.readers.records import Request
from hmmx.io.readers.sources import Source

# What a row may be besides data. Those past _SKIPPED are faults.
DATA, BLANK_LINE, _SKIPPED, _RAGGED, _TOTALS, _NOTE, _NO_ID = range(7)
_TOTAL = "(.+ |sub-?)?totals?:?"
_SUMMARY = f"{_TOTAL}|(sum|summe|gesamt|mean|average):?"
_MISSING_OR_NUMBER = "|".join([*MISSING, "[-+.]?[0-9].*"])


def stage(database: Database, source: Source, choice: Choice, request: Request) -> None:
    """Make the table `cells`. For column n it has `v{n}` if that is observed, and `label{n}` if it
    is an id or is kept; and each row has its `kind`."""
    staging = _Staging(database, source, choice, request)
    staging.load()
    staging.check_rows()
    staging.check_last_row()


class _Staging:
    def __init__(
        self, database: Database, source: Source, choice: Choice, request: Request
    ) -> None:
        self._database, self._source, self._choice = database, source, choice
        self._request = request
        self._names = source.layout.names
        self._symbolic = [n for at, n in enumerate(choice.observed) if request.holds_symbols(at)]
        self._numeric = [n for n in choice.observed if n not in self._symbolic]
        self._kept = choice.labels if request.keep else []

    def load(self) -> None:
        source, by = self._source, self._choice.by
        style = self._number_style()
        values = [f"{_number(n, style)} AS v{n}" for n in self._numeric]
        values += [f"coalesce(c{n}::VARCHAR, '') AS v{n}" for n in self._symbolic]
        values += [f"{_text(n)} AS label{n}" for n in {*self._kept, by} if n is not None]
        is_totals, is_note = self._strangers()
        self._database.execute(f"""
            CREATE TABLE cells AS SELECT {", ".join(values)}, CASE
                WHEN {source.is_blank_line} THEN {BLANK_LINE}
                WHEN {source.is_skipped} THEN {_SKIPPED}
                WHEN {source.is_ragged} THEN {_RAGGED}
                WHEN {is_note} THEN {_NOTE}
                WHEN {is_totals} THEN {_TOTALS}
                WHEN {"false" if by is None else f"{_text(by)} = ''"} THEN {_NO_ID}
                ELSE {DATA} END::TINYINT AS kind
            FROM source""")

    def _strangers(self) -> tuple[str, str]:
        """SQL conditions on the first label that is not the id: that its row holds totals, and
        that it is a note, such as `Source: a survey,`, which would pass for a missing step."""
        by = self._choice.by
        label = next((n for n in self._choice.labels if n != by), by)
        if label is None or not self._source.is_text:
            return "false", "false"
        sample = self._source.layout.sample(label)
        if label == by or 2 * sum(map(is_figure, sample)) <= len(sample):
            return _matches(label, _TOTAL, f"contains(lower(c{label}), 'total')"), "false"
        could_be_word = f"(c{label} >= 'A' OR c{label} < '0')"
        is_word = f"NOT {_matches(label, _MISSING_OR_NUMBER, could_be_word)}"
        is_empty = " AND ".join(f"{_text(n)} = ''" for n in self._choice.observed)
        # Among times, any word is suspect. Ids repeat, and may run 1, 2, X.
        are_times = len(set(sample)) == len(sample)
        is_totals = is_word if are_times else _matches(label, _SUMMARY, could_be_word)
        return is_totals, f"CASE WHEN {is_word} THEN {is_empty} END"

    def _number_style(self) -> NumberStyle:
        if not self._numeric or not self._source.is_text:
            return NumberStyle(".", is_grouped=False)
        if self._request.decimal:
            return NumberStyle(self._request.decimal, is_grouped=True)
        cells = ", ".join(f"c{n}" for n in self._numeric)
        rows = self._database.execute(f"""
            SELECT {cells} FROM source
            WHERE contains(concat({cells}), '.') OR contains(concat({cells}), ',') LIMIT 1000
        """).fetchall()
        marked = [cell.strip() for row in rows for cell in row if cell and set(cell) & set(".,")]
        if style := choose_number_style(marked, self._source.layout, self._numeric):
            return style
        (index,) = self._database.first_row(f"""
            SELECT n FROM (SELECT row_number() OVER () - 1 AS n, * FROM source)
            WHERE regexp_matches(concat({cells}), '[.,]') LIMIT 1""")
        raise HMMError(
            f"{self._source.row(index)[0]}: the mark in {marked[0]!r} could be a decimal mark or "
            "a thousands separator. Name the decimal mark: --decimal . or --decimal ,"
        )

    def check_rows(self) -> None:
        values = ", ".join(f"v{n}" for n in self._choice.observed)
        is_unread = " OR ".join(f"v{n} IS NULL" for n in self._choice.observed)
        fault = self._database.first_row(f"""
            SELECT rowid, kind, {values} FROM cells
            WHERE kind > {_SKIPPED} OR (kind = {DATA} AND ({is_unread})) ORDER BY rowid LIMIT 1""")
        if not fault:
            return
        index, kind, *parsed = fault
        if kind == _TOTALS and None not in parsed:
            self._refuse_totals(index)
        place, cells = self._source.row(index)
        if kind == _RAGGED:
            raise HMMError(
                f"{place} has {len(cells)} cell{'s' * (len(cells) != 1)} where the table has "
                f"{len(self._names)}. Give each row a cell for each column, close any open "
                "quotation mark, and quote a value that holds the separator."
            )
        if kind == _NOTE:
            raise HMMError(f"{place} looks like a note. Delete it, or write NA for a missing step.")
        if kind == _NO_ID:
            raise HMMError(
                f"{place} has no {self._request.by!r}. Give every row its sequence's id."
            )
        column = self._choice.observed[parsed.index(None)]
        cell, remedy = cells[column], "Correct it, or write NA for a missing value."
        if len(cell.split()) > 2 and len(cells) == 1:
            remedy = "Pass --lines if each line is a sequence."
        elif is_figure(cell) and not set(cell[1:]) & set("-/:"):
            remedy = "Remove any thousands separators, or name the decimal mark with --decimal."
        elif index == 0 and len(cells) == 1 and cell[:1].isalpha():
            remedy += " If it is the column's name, give it to --column."
        raise HMMError(
            f"{place}, column {self._names[column]!r}: {cell!r} is not a number. {remedy}"
        )

    def check_last_row(self) -> None:
        """Refuse a last row that adds up the others, whatever it is called."""
        for n in self._numeric:
            index, last, total, largest, n_terms = self._database.first_row(f"""
                SELECT max(rowid), arg_max(v{n}, rowid), sum(v{n}), max(abs(v{n})), count(*)
                FROM cells WHERE kind = {DATA} AND isfinite(v{n}) AND v{n} <> 0""")
            if n_terms < 3 or abs(total - 2 * last) > 1e-6 * abs(last):
                continue
            # Small whole numbers add up by chance, and a row with its own date or number is data.
            labels = [self._source.row(index)[1][n] for n in self._choice.labels]
            is_usual = [
                label[:1].isdigit() or label in self._source.layout.sample(n)[:-1]
                for n, label in zip(self._choice.labels, labels, strict=True)
            ]
            stands_out = abs(last) == largest or not last.is_integer()
            if stands_out and (not all(is_usual) if labels else n_terms > 5):
                self._refuse_totals(index)

    def _refuse_totals(self, index: int) -> NoReturn:
        place, cells = self._source.row(index)
        raise HMMError(
            f"{place} looks like a row of totals: {' | '.join(cells)!r:.60}. Delete it; or, "
            "if it is data, give every row a date or number in the first column."
        )


def _text(n: int) -> str:
    return f"coalesce(trim(c{n}::VARCHAR), '')"


def _matches(n: int, pattern: str, quick_test: str = "true") -> str:
    return f"CASE WHEN {quick_test} THEN regexp_full_match(lower({_text(n)}), '{pattern}') END"


def _number(n: int, style: NumberStyle) -> str:
    """SQL for column n as a number: NaN where it is missing, and NULL where it is unreadable.
    Only a cell that the quick cast refuses goes through the rest."""
    mark = style.decimal_mark
    swapped = "replace(replace({0}, '.', '?'), ',', '.')" if mark == "," else "{0}"
    text = f"replace({_text(n)}, '−', '-')"
    if style.is_grouped:
        group = f"[{'.' if mark == ',' else ','}''’ \u00a0\u202f]"
        grouped = rf"[-+]?\d{{1,3}}({group}\d{{3}})+([{mark}]\d*)?"
        text = f"""CASE WHEN regexp_full_match({text}, '{grouped}')
                   THEN regexp_replace({text}, '{group}', '', 'g') ELSE {text} END"""
    quick, lowered = f"try_cast({swapped.format(f'c{n}')} AS DOUBLE)", f"lower({_text(n)})"
    return f"""CASE WHEN {quick} IS NOT NULL THEN {quick}
        WHEN {lowered} IN {MISSING} THEN 'NaN'::DOUBLE
        WHEN {lowered} IN ('true', 'false') THEN ({lowered} = 'true')::DOUBLE
        ELSE try_cast({swapped.format(text)} AS DOUBLE) END"""
