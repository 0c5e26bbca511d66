"""Combining the files of a glob into one table, with columns matched by name."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import polars as pl

from liftkit.columns.labels import as_text
from liftkit.columns.names import word_key
from liftkit.errors import DataError
from liftkit.io.multi_file.duplicate_rows import without_overlap
from liftkit.io.stream import Frames, Stream, stream_of
from liftkit.io.table import Table
from liftkit.notes import note, warn
from liftkit.phrases import counted, listed


def union(tables: list[Table], partitions: dict[str, pl.Series], title: str) -> Table:
    """Each of `partitions` holds one value for each file. A file's own column of that name takes precedence."""
    if len(tables) == 1 and not partitions:
        return tables[0]
    spellings = [table.parsing for table in tables]
    untyped, may_group = any(each.untyped for each in spellings), any(each.points_may_group for each in spellings)
    parsing = replace(spellings[0], untyped=untyped, points_may_group=may_group)
    columns = Table(title, tables[0].columns, pl.DataFrame)
    for names in [*(table.columns for table in tables[1:]), list(partitions)]:
        if new := [name for name in names if not columns.matches(name)]:
            columns = replace(columns, columns=[*columns.columns, *new])
    partitions = {own: values for name, values in partitions.items() for own in columns.matches(name)}
    files = _Files(tables, partitions, title)
    shared = [name for name in columns.columns if all(len(table.matches(name)) == 1 for table in tables)]
    streams = [files.stream(place) for place in range(len(tables))]
    streams = without_overlap(streams, shared, [files.partition(place) for place in range(len(tables))], parsing)

    def frames(names: list[str]) -> Frames:
        for stream in streams:
            yield from stream.frames(names)

    rows, is_repeatable = sum(each.rows for each in streams), all(each.is_repeatable for each in streams)
    return Stream(title, frames, files.empty, rows, is_repeatable).table(columns.columns, parsing)


class _Files:
    """Gives every file the same columns, of the same types."""

    def __init__(self, tables: list[Table], partitions: dict[str, pl.Series], title: str) -> None:
        self._tables, self._partitions, self._title = tables, partitions, title
        self._streams = list(map(stream_of, tables))
        self._empties: dict[tuple[str, ...], pl.DataFrame] = {}
        self._checked: set[str] = set(partitions)

    def partition(self, place: int) -> tuple[object, ...]:
        return tuple(own[place] for name, own in self._partitions.items() if not self._tables[place].matches(name))

    def stream(self, place: int) -> Stream:
        own = self._streams[place]

        def conform(read: Callable[[list[str]], pl.DataFrame], names: list[str]) -> pl.DataFrame:
            return self._cast(self._align(place, read(self._own_columns(place, names)), names))

        def frames(names: list[str]) -> Frames:
            for frame in own.frames(self._own_columns(place, names)):
                yield self._cast(self._align(place, frame, names))

        return replace(own, frames=frames, empty=self.empty, ends=own.ends and partial(conform, own.ends))

    def empty(self, names: list[str]) -> pl.DataFrame:
        if tuple(names) not in self._empties:
            for name in names:
                self._check(name)
            own = (each.empty(self._own_columns(place, names)) for place, each in enumerate(self._streams))
            frames = [self._align(place, frame, names) for place, frame in enumerate(own)]
            if any(frame.schema != frames[0].schema for frame in frames):
                frames = [each.cast({pl.selectors.enum() | pl.selectors.categorical(): pl.String}) for each in frames]
            try:
                self._empties[tuple(names)] = pl.concat(frames, how="vertical_relaxed")
            except pl.exceptions.PolarsError as error:
                raise DataError(f"The files of {self._title} disagree on a column's type: {error}") from error
        return self._empties[tuple(names)]

    def _own_columns(self, place: int, names: list[str]) -> list[str]:
        """Return the file's names for these columns. If it has none of them, its first column gives the row count."""
        table = self._tables[place]
        return list(dict.fromkeys(map(table.resolve, filter(table.matches, names)))) or table.columns[:1]

    def _align(self, place: int, frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
        table = self._tables[place]

        def column(name: str) -> pl.Series:
            if table.matches(name):
                return frame.get_column(table.resolve(name))
            if name in self._partitions:
                return self._partitions[name].new_from_index(place, frame.height)
            return pl.Series(dtype=pl.Null).clear(frame.height)

        return pl.DataFrame({name: column(name) for name in names})

    def _cast(self, frame: pl.DataFrame) -> pl.DataFrame:
        types = self.empty(frame.columns).dtypes
        if frame.dtypes == types:
            return frame
        columns = zip(frame, types, strict=True)
        return pl.DataFrame({each.name: as_text(each) if own == pl.String else each.cast(own) for each, own in columns})

    def _check(self, name: str) -> None:
        """A file may lack a column. If it also has a column that the others lack, that may be the same one renamed."""
        if name in self._checked:
            return
        lacking = [table for table in self._tables if not table.matches(name)]
        beside = {word_key(each) for table in self._tables if lacking and table.matches(name) for each in table.columns}
        for table in lacking:
            if others := [each for each in table.columns if word_key(each) not in beside]:
                finding = f"There is no column {name!r} in {table.title}. Unlike the other files, it has "
                advice = f"If that is the same column, give it one name in all files; if not, add an empty {name!r}."
                raise DataError(finding, f"{listed(others)}. ", advice, code="column_renamed", columns=[name])
        self._checked.add(name)
        if lacking:
            files = f"{counted(len(lacking), 'file')} of {len(self._tables):,}"
            text = f"{name!r} is absent from {files}, such as {lacking[0].title}, and is null in those rows."
            warn([note("column_absent", text, columns=[name])])
