"""Which of a file's first rows names its columns."""

from collections import Counter
from collections.abc import Sequence

from liftkit.columns.names import word_key

ROWS_SEARCHED = 200

Row = Sequence[str | None]


def filled(row: Row) -> int:
    return len([cell for cell in row if cell and not cell.isspace()])


def names_held(row: Row, wanted: Sequence[str]) -> int:
    cells = {word_key(cell) for cell in row if cell}
    return sum(word_key(name) in cells for name in wanted)


def find_header(rows: Sequence[Row], wanted: Sequence[str]) -> int | None:
    """The first row that holds the most wanted names; among equals, the first that is as full as the data.

    Titles and notes fill a cell or two, so that passes over them even when no name is known.
    """
    fills = [filled(row) for row in rows]
    if not any(fills):
        return None
    usual = max(Counter(fill for fill in fills if fill).items(), key=lambda pair: pair[::-1])[0]
    # One cell may be empty above an index column.
    enough = max(usual - 1, min(usual, 2))
    best, best_fit = 0, (-1, False)
    for index, fill in enumerate(fills):
        if fill and (fit := (names_held(rows[index], wanted), fill >= enough)) > best_fit:
            best, best_fit = index, fit
            if fit == (len(wanted), True):
                break
    return best


def column_names(header: Row) -> list[str]:
    """Trimmed names. A column without one is `unnamed_N`, counting from 1."""
    return [(cell or "").strip() or f"unnamed_{place}" for place, cell in enumerate(header, 1)]
