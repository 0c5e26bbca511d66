"""Reading and writing: files, frames, databases and Spark become a `Table`, and tables become files."""
