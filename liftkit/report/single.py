"""One result as a page, with no spec."""

from pathlib import Path

from liftkit.data.output.writing import replacing
from liftkit.report.content import Content
from liftkit.report.document import Document, Section
from liftkit.report.page import report_page


def write_page(title: str, subtitle: str, content: Content, path: Path) -> None:
    page = report_page(Document(title, subtitle, [Section("result", "", "", content)]))
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")
