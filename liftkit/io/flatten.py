"""Converting nested columns to text and back, for formats whose cells hold one value."""

import polars as pl


def flatten_nested(frame: pl.DataFrame) -> pl.DataFrame:
    """Write lists as `a | b`, and other nested values as text."""

    def flatten(column: pl.Series) -> pl.Series:
        if isinstance(column.dtype, pl.BaseExtension):
            column = column.ext.storage()
        if isinstance(column.dtype, pl.Array):
            column = column.arr.to_list()
        if isinstance(column.dtype, pl.List) and not column.dtype.inner.is_nested():
            escaped = pl.element().cast(pl.String).str.replace_many(["\\", "|"], ["\\\\", "\\|"])
            return column.list.eval(escaped).list.join(" | ")
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
            return pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)
        return column

    return pl.DataFrame({column.name: flatten(column) for column in frame})


def restore_lists(frame: pl.DataFrame) -> pl.DataFrame:
    """Turn columns that `flatten_nested` made from lists back into lists of text."""
    items = pl.all().cast(pl.String).str.replace(r"^'(\s*[=+\-@])", "$1").str.extract_all(r"(?s)(?:\\[\\|]|[^|])+")
    return frame.select(items.list.eval(pl.element().str.strip_chars().str.replace_all(r"\\([\\|])", "$1")))
