"""Finding the header among the first rows of a CSV or a worksheet."""

from collections import Counter
from collections.abc import Sequence

from liftkit.columns.names import word_key

ROWS_SEARCHED = 200

Row = Sequence[str | None]


def count_filled(row: Row) -> int:
    return len([cell for cell in row if cell and not cell.isspace()])


def count_wanted(row: Row, wanted: Sequence[str]) -> int:
    cells = {word_key(cell) for cell in row if cell}
    return sum(word_key(name) in cells for name in wanted)


def find_header(rows: Sequence[Row], wanted: Sequence[str]) -> int | None:
    """Choose the row that holds the most wanted names. Among ties, choose the first that is as full as the data.

    Titles and notes fill only a cell or two, so they are skipped even when no name is known.
    """
    fills = [count_filled(row) for row in rows]
    if not any(fills):
        return None
    usual = max(Counter(fill for fill in fills if fill).items(), key=lambda pair: pair[::-1])[0]
    # One cell may be empty above an index column.
    enough = max(usual - 1, min(usual, 2))
    best, best_fit = 0, (-1, False)
    for index, fill in enumerate(fills):
        if fill and (fit := (count_wanted(rows[index], wanted), fill >= enough)) > best_fit:
            best, best_fit = index, fit
            if fit == (len(wanted), True):
                break
    return best


def column_names(header: Row) -> list[str]:
    """Trim the names. A column without a name is called `unnamed_N`, counting from 1."""
    return [(cell or "").strip() or f"unnamed_{place}" for place, cell in enumerate(header, 1)]
