"""Rows that two of a glob's files both hold, as when one export starts before the last one ended.

Equal rows alone prove nothing: a customer may buy the same thing twice, and scores repeat. So rows are grouped by a
stamp, their time and order or customer. A file overlaps earlier ones if they agree on nearly all rows of the stamps
that they share. Each step reads more than the last, and only from the files that are still in doubt.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial

import numpy as np
import polars as pl

from liftkit.columns.dates import DATE_SHAPE, to_datetimes
from liftkit.columns.labels import as_text, comparable_ids, is_text
from liftkit.columns.names import is_unnamed, named_like_id, word_key
from liftkit.columns.parse_options import ParseOptions
from liftkit.engine.arrays import Floats, Ints
from liftkit.engine.config import is_held_whole
from liftkit.engine.partitions import InMemory, Loaders, Partitioned, Streamed
from liftkit.errors import DataError
from liftkit.io.stream import Frames, Stream, without_rows
from liftkit.notes import warn
from liftkit.phrases import counted

_ID = r"_?(id|no|nr|num|number|key|code|번호)?"
_ORDER = re.compile(rf"(order|invoice|transaction|basket|receipt|ticket|event|주문|거래){_ID}|uuid")
_CUSTOMER = re.compile(rf"(cust|customer|client|user|member|account|household|고객|회원){_ID}|id|e_?mail")
_TIME = re.compile(r"(.*_)?(date|day|time|timestamp|at|일자|날짜)")
_AGREEMENT = 0.9  # a few rows may have been amended between two exports
_DOUBT = 0.7
_VARIETY = 1 / 3  # the share of different rows below which equal ones are to be expected
_SAMPLE = 4096  # stamps a file
_GLANCE = 100
_BYTES_A_STAMP = 48  # with the copies that a sort makes


def without_overlap(
    files: list[Stream], columns: list[str], partitions: list[Hashable], spelling: ParseOptions
) -> list[Stream]:
    """`columns` are those that all files have. Files of different `partitions` hold different rows."""
    groups = defaultdict[Hashable, list[int]](list)
    for place, partition in enumerate(partitions):
        groups[partition].append(place)
    files, notes = list(files), []
    for places in groups.values():
        if len(places) < 2 or _are_one_write([files[place].title for place in places]):
            continue
        search = _Search({place: files[place] for place in places}, columns, spelling)
        for place, rows, earlier, is_sure in search.repeats():
            shared = f"{files[place].title} repeats {counted(len(rows), 'row')} of {files[earlier].title}"
            if is_sure:
                notes.append(f"{shared}, counted once. If they are other rows, add a column that tells them apart.")
                files[place] = without_rows(files[place], rows)
            else:
                notes.append(f"{shared}, but differs in others beside them, so all count. Do the exports overlap?")
    warn(notes)
    return files


def _are_one_write(titles: list[str]) -> bool:
    """Spark gives the parts of one table a common id."""
    found = [re.search(r"part-\d+-([\da-f-]{36})", title) for title in titles]
    return all(found) and len({each[1] for each in found if each}) == 1


class _Search:
    def __init__(self, files: dict[int, Stream], columns: list[str], spelling: ParseOptions) -> None:
        self._files, self._spelling = files, spelling
        self._columns, self._time, self._stamp = [], list[str](), list[str]()
        if names := [name for name in columns if not is_unnamed(name)]:
            first = next(iter(files.values()))
            glance = first.ends(names) if first.ends else first.empty(names)
            self._columns = [each.name for each in glance if not each.dtype.is_nested()]
            self._time = [each.name for each in glance if _is_time(each)][:1]
            self._stamp = [*self._time, *_id_among([name for name in self._columns if name not in self._time])]

    def repeats(self) -> Iterator[tuple[int, Ints, int, bool]]:
        """For each file that repeats rows: their numbers, the file that has most of them, and whether it is sure."""
        if not self._stamp or len(places := self._meeting()) < 2:
            return
        shared = self._shared_stamps(places)
        sample = pl.concat(shared.collect(_sampled))
        if (sample := _sampled(sample)).is_empty():
            return
        found = self._compared(sample)
        if full := [place for place in found if sample.filter(file=place).height == _SAMPLE]:
            every = self._compared(pl.concat(shared.collect(lambda each: each.filter(pl.col("file").is_in(full)))))
            found = {place: (every if place in full else found).get(place, found[place]) for place in found}
        # With only a customer to go by, two campaigns' files agree on everyone who answered neither.
        enough = _AGREEMENT if self._time or _ORDER.fullmatch(word_key(self._stamp[0])) else 1
        for place, (rows, earlier, agreement) in sorted(found.items()):
            yield place, rows, earlier, agreement >= enough

    def _meeting(self) -> list[int]:
        """The files whose range of times, or of ids, meets another's. One that is not in order could meet any."""
        ends = {place: self._ends(file) for place, file in self._files.items()}
        try:
            values = self._ordered(pl.concat(ends.values()))
        except DataError:
            return list(ends)
        ranges, owners = {}, np.repeat(list(ends), [len(each) for each in ends.values()])
        for place in ends:
            own = values[owners == place]
            if len(own):
                steps = np.diff(own)
                is_sorted = not np.isnan(own).any() and ((steps >= 0).all() or (steps <= 0).all())
                ranges[place] = (own.min(), own.max()) if is_sorted else (-np.inf, np.inf)
        lows, highs = np.array(list(ranges.values())).reshape(-1, 2).T
        return [place for place, (low, high) in ranges.items() if np.sum((lows <= high) & (highs >= low)) > 1]

    def _ends(self, file: Stream) -> pl.Series:
        """Values that span the file's range, if they are in order."""
        if file.ends:
            return file.ends(self._stamp[:1]).to_series().alias("end")
        parts = [file.empty(self._stamp[:1]).to_series().alias("end")]
        for frame in file.frames(self._stamp[:1]):
            column = frame.to_series().alias("end")
            if is_text(column):
                return column.clear(1)  # text does not sort as its dates or numbers do
            parts.append(pl.Series("end", [column.min(), column.max()], column.dtype).drop_nulls())
        return pl.concat(parts).sort()

    def _ordered(self, column: pl.Series) -> Floats:
        if self._time and not column.dtype.is_numeric():
            column = to_datetimes(column, self._spelling).to_physical()
        return (column.cast(pl.String) if is_text(column) else column).cast(pl.Float64, strict=False).to_numpy()

    def _shared_stamps(self, places: list[int]) -> Partitioned[pl.DataFrame]:
        """`stamp`, `file` and `earlier`, for each two files that follow one another in having a stamp."""

        def stamps(place: int, frame: pl.DataFrame) -> pl.DataFrame:
            hashes = self._stamps(frame)[0].to_numpy()
            return pl.DataFrame({"stamp": hashes, "file": np.full(len(hashes), place, np.uint32)})

        def loaders() -> Loaders[pl.DataFrame]:
            for place in places:
                for frame in filter(len, self._files[place].frames(self._stamp)):
                    yield place, partial(stamps, place, frame)

        parts, size = Streamed(loaders), _BYTES_A_STAMP * sum(self._files[place].rows for place in places)
        if is_held_whole(size):
            return InMemory(_pairs(0, parts.collect(lambda each: each)))
        keys = parts.partitions_for(size)

        def deal(frame: pl.DataFrame) -> Iterator[tuple[int, pl.DataFrame]]:
            return ((key, piece) for (key,), piece in frame.group_by(key=pl.col("stamp") % keys))

        return parts.shuffle(deal, _pairs, keys, size)

    def _compared(self, shared: pl.DataFrame) -> dict[int, tuple[Ints, int, float]]:
        """By file: the rows that earlier files hold too, the file with the most, and how far they agree."""
        wanted = shared["stamp"].unique()
        places = sorted({*shared["file"], *shared["earlier"]})
        rows = pl.concat([frame for place in places for frame in self._rows(place, wanted)])
        rows = rows.with_columns(copy=pl.int_range(pl.len()).over("file", "line"))
        rows = rows.with_columns(first=pl.col("file").min().over("line", "copy"))
        found = {}
        for (place,), stamps in shared.group_by("file"):
            near = rows.filter(pl.col("file") <= place).join(stamps, "stamp", "semi")
            own = near.filter(file=place)
            repeated = own.filter(pl.col("first") < place)
            # An export may stop part of the way through a day, so only the shorter side must be matched.
            sides = near.group_by("stamp").agg(
                own=(pl.col("file") == place).sum(),
                earlier=((pl.col("file") < place) & (pl.col("first") == pl.col("file"))).sum(),
            )
            agreement = repeated.height / max(sides.select(pl.min_horizontal("own", "earlier").sum()).item(), 1)
            if agreement >= _DOUBT and own["line"].n_unique() >= min(_VARIETY * own.height, own.height - 10):
                found[place] = repeated["row"].sort().to_numpy(), repeated["first"].mode().sort()[0], agreement
        return found

    def _stamps(self, frame: pl.DataFrame) -> tuple[pl.Series, Ints]:
        """An order's lines stand together, so a hash for each run of equal rows; and each row's run."""
        columns = [frame.get_column(name).alias("stamp") for name in self._stamp]
        is_first = np.append(True, np.any([each[1:].ne_missing(each[:-1]).to_numpy() for each in columns], axis=0))
        firsts = [each.filter(is_first) for each in columns]
        return _hashes([*firsts[: len(self._time)], *map(_id, firsts[len(self._time) :])]), np.cumsum(is_first) - 1

    def _rows(self, place: int, stamps: pl.Series) -> Frames:
        """A file's rows that have these stamps: `row`, `stamp`, `line` (a hash of all columns) and `file`."""
        first = 0
        for frame in filter(len, self._files[place].frames(self._columns)):
            own, runs = self._stamps(frame)
            rows = np.flatnonzero(own.is_in(stamps.implode()).to_numpy()[runs])
            lines = {"row": rows + first, "stamp": own[runs[rows]], "line": _hashes(map(_cell, frame[rows]))}
            yield pl.DataFrame(lines | {"file": np.full(len(rows), place, np.uint32)})
            first += frame.height


def _is_time(column: pl.Series) -> bool:
    if column.dtype in (pl.Date, pl.Datetime):
        return True
    glance = column.head(_GLANCE).alias("time")
    if column.dtype == pl.String and glance.str.contains(DATE_SHAPE).sum() * 2 > glance.count():
        return True
    return bool(_TIME.fullmatch(word_key(column.name))) and (column.dtype == pl.String or column.dtype.is_integer())


def _id_among(names: list[str]) -> list[str]:
    """The one that comes nearest to naming a purchase."""
    tests: tuple[Callable[[str], object], ...] = (_ORDER.fullmatch, _CUSTOMER.fullmatch, named_like_id)
    return [name for test in tests for name in names if test(word_key(name))][:1]


def _id(column: pl.Series) -> pl.Series:
    return comparable_ids(column) if is_text(column) else column


def _cell(column: pl.Series) -> pl.Series:
    """A spreadsheet that saves a file again writes 9.50 as 9.5."""
    if not is_text(column):
        return column
    return as_text(column).alias("cell").str.strip_chars().str.replace(r"^(-?\d+)(?:(\.\d*[1-9])|\.)0*$", "$1$2")


def _hashes(columns: Iterable[pl.Series]) -> pl.Series:
    return pl.DataFrame({str(place): column for place, column in enumerate(columns)}).hash_rows()


def _pairs(_: int, pieces: Iterator[pl.DataFrame]) -> pl.DataFrame:
    frame = pl.concat([pl.DataFrame(schema={"stamp": pl.UInt64, "file": pl.UInt32}), *pieces])
    # Sorting the hashes alone is far quicker, and mostly leaves nothing to do.
    hashes = np.sort(frame["stamp"].to_numpy())
    again = pl.Series(hashes[1:][hashes[1:] == hashes[:-1]])
    frame = frame.filter(pl.col("stamp").is_in(again.implode())).sort("stamp", "file")
    frame = frame.with_columns(earlier=pl.col("file").shift())
    return frame.filter(pl.col("stamp") == pl.col("stamp").shift(), pl.col("file") != pl.col("earlier"))


def _sampled(shared: pl.DataFrame) -> pl.DataFrame:
    return shared.sort("stamp").group_by("file").head(_SAMPLE)
