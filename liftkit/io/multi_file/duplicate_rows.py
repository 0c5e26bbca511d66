"""Finding rows that two files of a glob both hold, as when one export starts before the last one ended.

Equal rows alone prove nothing, because a customer may buy the same thing twice and scores repeat. So rows are grouped
by a stamp, which is their time with their order or customer id. A file overlaps earlier files if they agree on nearly
all rows of the stamps that they share. Each step reads more than the last, but only from the files still in doubt.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from functools import partial

import numpy as np
import polars as pl

from liftkit.columns.dates import DATE_SHAPE, to_datetimes
from liftkit.columns.labels import as_text, comparable_ids, is_text
from liftkit.columns.names import is_unnamed, named_like_order, purchase_id_among, word_key
from liftkit.columns.parse_options import ParseOptions
from liftkit.engine.arrays import Floats, Ints
from liftkit.engine.config import is_held_whole
from liftkit.engine.partitions import InMemory, Loaders, Partitioned, Streamed
from liftkit.errors import DataError
from liftkit.io.stream import Frames, Stream, without_rows
from liftkit.notes import note, warn
from liftkit.phrases import counted

_TIME = re.compile(r"(.*_)?(date|day|time|timestamp|at|일자|날짜)")
_AGREEMENT = 0.9  # a few rows may have been amended between two exports
_DOUBT = 0.7
_VARIETY = 1 / 3  # with a smaller share of distinct rows, equal rows are to be expected
_SAMPLE = 4096  # how many stamps of each file are compared at first
_TIMES_SAMPLED = 100
_BYTES_A_STAMP = 48  # with the copies that a sort makes


def without_overlap(
    files: list[Stream], columns: list[str], partitions: list[Hashable], parsing: ParseOptions
) -> list[Stream]:
    """Every file has the `columns`. Files whose `partitions` differ are never compared."""
    groups = defaultdict[Hashable, list[int]](list)
    for place, partition in enumerate(partitions):
        groups[partition].append(place)
    files, notes = list(files), []
    for places in groups.values():
        if len(places) < 2 or _are_one_write([files[place].title for place in places]):
            continue
        search = _Search({place: files[place] for place in places}, columns, parsing)
        for place, rows, earlier, is_sure in search.repeats():
            shared = f"{files[place].title} repeats {counted(len(rows), 'row')} of {files[earlier].title}"
            if is_sure:
                advice = "If they are other rows, add a column that tells them apart."
                notes.append(note("files_overlap", f"{shared}, counted once. {advice}"))
                files[place] = without_rows(files[place], rows)
            else:
                doubt = "but differs in others beside them, so all count. Do the exports overlap?"
                notes.append(note("files_may_overlap", f"{shared}, {doubt}"))
    warn(notes)
    return files


def _are_one_write(titles: list[str]) -> bool:
    """Whether one Spark job wrote all the files, which then have a common id in their names."""
    found = [re.search(r"part-\d+-([\da-f-]{36})", title) for title in titles]
    return all(found) and len({each[1] for each in found if each}) == 1


class _Search:
    def __init__(self, files: dict[int, Stream], columns: list[str], parsing: ParseOptions) -> None:
        self._files, self._spelling = files, parsing
        self._columns, self._time, self._stamp = [], list[str](), list[str]()
        if names := [name for name in columns if not is_unnamed(name)]:
            first = next(iter(files.values()))
            sample = first.ends(names) if first.ends else first.empty(names)
            self._columns = [each.name for each in sample if not each.dtype.is_nested()]
            self._time = [each.name for each in sample if _is_time(each)][:1]
            self._stamp = [*self._time, *purchase_id_among([name for name in self._columns if name not in self._time])]

    def repeats(self) -> Iterator[tuple[int, Ints, int, bool]]:
        """Yield each file that repeats rows, those rows, the earlier file with most of them, and whether it is sure."""
        if not self._stamp or len(places := self._with_overlapping_ranges()) < 2:
            return
        shared = self._shared_stamps(places)
        sample = pl.concat(shared.collect(_first_stamps))
        if (sample := _first_stamps(sample)).is_empty():
            return
        found = self._compare(sample)
        if full := [place for place in found if sample.filter(file=place).height == _SAMPLE]:
            every = self._compare(pl.concat(shared.collect(lambda each: each.filter(pl.col("file").is_in(full)))))
            found = {place: (every if place in full else found).get(place, found[place]) for place in found}
        # Two campaigns' files agree on everyone who answered neither, so with only a customer id all rows must agree.
        enough = _AGREEMENT if self._time or named_like_order(self._stamp[0]) else 1
        for place, (rows, earlier, agreement) in sorted(found.items()):
            yield place, rows, earlier, agreement >= enough

    def _with_overlapping_ranges(self) -> list[int]:
        """Find the files whose range of times or ids overlaps another's. An unsorted file could overlap any."""
        ends = {place: self._ends(file) for place, file in self._files.items()}
        try:
            values = self._as_numbers(pl.concat(ends.values()))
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
        """Return values that span the file's range, provided that they are sorted."""
        if file.ends:
            return file.ends(self._stamp[:1]).to_series().alias("end")
        parts = [file.empty(self._stamp[:1]).to_series().alias("end")]
        for frame in file.frames(self._stamp[:1]):
            column = frame.to_series().alias("end")
            if is_text(column):
                return column.clear(1)  # text does not sort as its dates or numbers do
            parts.append(pl.Series("end", [column.min(), column.max()], column.dtype).drop_nulls())
        return pl.concat(parts).sort()

    def _as_numbers(self, column: pl.Series) -> Floats:
        if self._time and not column.dtype.is_numeric():
            column = to_datetimes(column, self._spelling).to_physical()
        return (column.cast(pl.String) if is_text(column) else column).cast(pl.Float64, strict=False).to_numpy()

    def _shared_stamps(self, places: list[int]) -> Partitioned[pl.DataFrame]:
        """List each `stamp` that files share: the `file` that repeats it, and the nearest `earlier` file with it."""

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

        def split(frame: pl.DataFrame) -> Iterator[tuple[int, pl.DataFrame]]:
            return ((key, piece) for (key,), piece in frame.group_by(key=pl.col("stamp") % keys))

        return parts.shuffle(split, _pairs, keys, size)

    def _compare(self, shared: pl.DataFrame) -> dict[int, tuple[Ints, int, float]]:
        """For each file, find the rows that earlier files also hold, the file with most, and the share that agree."""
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
        """An order's lines are adjacent, so return one hash for each run of equal stamps, and each row's run."""
        columns = [frame.get_column(name).alias("stamp") for name in self._stamp]
        is_first = np.append(True, np.any([each[1:].ne_missing(each[:-1]).to_numpy() for each in columns], axis=0))
        firsts = [each.filter(is_first) for each in columns]
        return _hashes([*firsts[: len(self._time)], *map(_id, firsts[len(self._time) :])]), np.cumsum(is_first) - 1

    def _rows(self, place: int, stamps: pl.Series) -> Frames:
        """Yield a file's rows that have these stamps, as `row`, `stamp`, `line` (a hash of all columns) and `file`."""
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
    sample = column.head(_TIMES_SAMPLED).alias("time")
    if column.dtype == pl.String and sample.str.contains(DATE_SHAPE).sum() * 2 > sample.count():
        return True
    return bool(_TIME.fullmatch(word_key(column.name))) and (column.dtype == pl.String or column.dtype.is_integer())


def _id(column: pl.Series) -> pl.Series:
    return comparable_ids(column) if is_text(column) else column


def _cell(column: pl.Series) -> pl.Series:
    """Drop trailing zeros, because a spreadsheet that saves a file again writes 9.50 as 9.5."""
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


def _first_stamps(shared: pl.DataFrame) -> pl.DataFrame:
    return shared.sort("stamp").group_by("file").head(_SAMPLE)
