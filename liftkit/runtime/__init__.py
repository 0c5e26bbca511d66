"""Settings, threads, data in parts, compiled kernels, progress and scratch files."""
