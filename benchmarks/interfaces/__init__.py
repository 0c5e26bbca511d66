"""Every call, timed through each interface (polars, pandas, Parquet, CSV, duckdb, a command) at three sizes."""
