"""One encoding of the baskets, and the miner and queries that run on it."""
