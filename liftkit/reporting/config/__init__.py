"""A report's TOML spec: its keys, and how it is loaded, checked and first written."""
