"""liftkit timed beside its peers. Run with `make bench` or `python -m benchmarks.run`."""
