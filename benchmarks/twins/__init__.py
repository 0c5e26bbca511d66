"""Code that has a second path for rows in memory, timed beside its general path."""
