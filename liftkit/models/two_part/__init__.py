"""`two_part`: the expected value of an amount that is often 0, as a chance times a size."""
