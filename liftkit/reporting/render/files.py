"""A report's files, written into a folder."""

from pathlib import Path

import polars as pl

from liftkit.display.numbers import Style
from liftkit.io.excel.writer import Sheet, write_workbook
from liftkit.io.write import write_csv
from liftkit.phrases import printable
from liftkit.reporting.render.document import Document
from liftkit.reporting.render.html import report_page

PAGE, WORKBOOK, SUMMARY = "report.html", "report.xlsx", "summary.txt"

_SHEET_CELLS = 60_000  # enough to browse, and small enough to mail


def write_files(document: Document, folder: Path) -> dict[str, int]:
    """Returns the number of rows in each table."""
    (folder / PAGE).write_text(report_page(document), encoding="utf-8")
    (folder / SUMMARY).write_text(summary_text(document), encoding="utf-8")
    write_workbook(_sheets(document), folder / WORKBOOK)

    def inside(subfolder: str, name: str) -> Path:
        (folder / subfolder).mkdir(exist_ok=True)
        return folder / subfolder / name

    sizes = {}
    for section in document.sections:
        content = section.content
        for suffix, rows in ({each.suffix: each.rows for each in content.results} | content.customers).items():
            rows.write_parquet(inside("tables", f"{section.file_name(suffix)}.parquet"))
            sizes[section.file_name(suffix)] = rows.height
        for arm, rows in content.lists.items():
            write_csv(rows, inside("lists", f"{section.file_name(arm)}.csv"))
        if content.model is not None:
            content.model.save(inside("models", f"{section.name}.json"))
    return sizes


def summary_text(document: Document) -> str:
    lines = [document.title, document.subtitle]
    if document.notable_alerts:
        lines += ["", *(f"[{alert.status}] {alert.message}" for alert in document.notable_alerts)]
    for section in document.sections:
        said = section.content.findings
        lines += ["", section.title, *(f"  {line}" for line in said or ["See the table in the report."])]
    return "\n".join(map(printable, lines)) + "\n"


def _sheets(document: Document) -> list[Sheet]:
    said = [(document.title, document.subtitle), *((f"Alert, {each.status}", each.message) for each in document.alerts)]
    figures, formats, sheets = [], [], []
    for section in document.sections:
        said += [(section.title, finding) for finding in section.content.findings]
        for figure in section.content.figures:
            figures.append((section.title, figure.label, figure.value))
            formats.append(figure.style.value)
        for result in section.content.results:
            name, most = section.file_name(result.suffix), _SHEET_CELLS // max(result.rows.width, 1)
            styles = {name: style.value for name, style in result.styles.items() if style is not Style.PLAIN}
            rows = result.rows
            if rows.height > most:
                rows = (rows if result.excerpt is None else result.excerpt).head(most)
                said.append(
                    (
                        section.title,
                        f"The sheet {name} has {rows.height:,} of {result.rows.height:,} rows. All are in "
                        f"tables/{name}.parquet.",
                    )
                )
            sheets.append(Sheet(name, rows, styles))
    said += [
        (f"Note, {section.title}", note)
        for section in document.sections
        for note in dict.fromkeys(section.content.notes)
    ]
    text = {"about": pl.String, "finding": pl.String}
    numbers = pl.DataFrame(figures, {"section": pl.String, "figure": pl.String, "value": pl.Float64}, orient="row")
    front = [Sheet("Summary", pl.DataFrame(said, text, orient="row")), Sheet("Figures", numbers, {"value": formats})]
    return [*front[: 2 if figures else 1], *sheets]
