"""A temporary DuckDB database that keeps little in memory, and the rest in a folder."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from hmmx.errors import HMMError

_MOST_MEGABYTES = 16_000


class Database:
    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: Path, megabytes: int) -> None:
        self.connection, self.folder = connection, folder
        self._allow(megabytes)

    def execute(self, query: str) -> duckdb.DuckDBPyConnection:
        """Run one statement. Some things, such as a Parquet row group, must fit in memory whole,
        so the allowance grows when it has to."""
        while True:
            try:
                return self.connection.execute(query)
            except duckdb.OutOfMemoryException:
                if self._megabytes > _MOST_MEGABYTES:
                    raise
                self._allow(2 * self._megabytes)

    def first_row(self, query: str) -> tuple[Any, ...]:
        return self.execute(query).fetchone() or ()

    def _allow(self, megabytes: int) -> None:
        self._megabytes = megabytes
        self.connection.execute(f"SET memory_limit = '{megabytes}MB'")


@contextmanager
def temporary_database(n_columns: int) -> Iterator[Database]:
    """A database for this many columns of observations. Its failures become ours."""
    with TemporaryDirectory(prefix="hmmx-") as folder:
        settings: dict[str, Any] = {
            "threads": 2,  # each needs memory of its own
            "temp_directory": folder,
            "autoinstall_known_extensions": False,
        }
        try:
            with duckdb.connect(config=settings) as connection:
                connection.execute("SET enable_progress_bar = false")
                yield Database(connection, Path(folder), megabytes=60 + 4 * n_columns)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                error.filename = f"the temporary folder {Path(folder).parent} (TMPDIR)"
            raise
        except duckdb.OutOfMemoryException:
            raise MemoryError from None
        except (duckdb.Error, RuntimeError) as error:
            if isinstance(error, duckdb.InterruptException) or str(error) == "Query interrupted":
                raise KeyboardInterrupt from None
            if isinstance(error, RuntimeError):
                raise
            raise HMMError(_reworded(str(error))) from None


def _reworded(message: str) -> str:
    """DuckDB's complaint, without its advice on options that the user cannot set."""
    if found := re.search(r"CSV Error on Line: (\d+)", message):
        return (
            f"line {found[1]} does not split into the table's cells. "
            "Check its separators and quotation marks."
        )
    return message.split(": ", 1)[-1].partition("\n")[0]
