"""How work is run: partitions, spill files, threads, compiled kernels and the settings that limit them."""
