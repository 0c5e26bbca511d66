"""A finished report as a page, a workbook and other files."""
