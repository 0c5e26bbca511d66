"""Reading and writing. Files, frames, databases and Spark become a `Table` in source.py, and write.py saves tables."""
