"""Any source to typed columns; tables to files."""
