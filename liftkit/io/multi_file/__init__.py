"""Reading the files of a glob as one table."""
