"""How results are shown to people: which columns come first, their headings, and how numbers are written."""
