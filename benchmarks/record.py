"""Saving a benchmark's figures in its Markdown table under benchmarks/results/."""

from functools import cache
from pathlib import Path

RESULTS = Path(__file__).resolve().with_name("results")


def record_row(name: str, cells: dict[str, str], key_columns: int = 1) -> None:
    """Print a row, given as cells by column, and save it in `results/<name>.md`. A missing file is created.

    The row replaces the one that has the same first `key_columns` cells, and a column that `cells` lacks keeps its old
    figure. A new row follows the last one with the same first cell, or else ends the table. All other lines stay.
    """
    file = RESULTS / f"{name}.md"
    new_table = [_line(cells), _line(["---"] * len(cells))]
    lines = file.read_text(encoding="utf-8").splitlines() if file.exists() else new_table
    rows = {place: _cells(line) for place, line in enumerate(lines) if line.startswith("|")}
    columns = next(iter(rows.values()))
    if unknown := [column for column in cells if column not in columns]:
        raise SystemExit(f"The table in {file} has no column {unknown[0]!r}. Add the column, or delete the file.")
    _print_header(_line(columns), len(columns))
    print(_line(cells.get(column, "") for column in columns), flush=True)

    key = [cells[column] for column in columns[:key_columns]]
    place = next((place for place, row in rows.items() if row[:key_columns] == key), None)
    if place is None:
        place = max([place for place, row in rows.items() if row[0] == key[0]] or rows) + 1
        lines.insert(place, _line([""] * len(columns)))
    old = zip(columns, _cells(lines[place]), strict=True)
    lines[place] = _line(cells.get(column, cell) for column, cell in old)
    file.write_text("\n".join(lines) + "\n", encoding="utf-8")


@cache  # so that a table's header is printed once
def _print_header(header: str, width: int) -> None:
    print(header, _line(["---"] * width), sep="\n")


def _line(cells) -> str:
    return f"| {' | '.join(cells)} |"


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip()[1:-1].split("|")]
