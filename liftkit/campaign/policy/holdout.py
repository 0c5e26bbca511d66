"""The draw of the holdout: each customer's arm follows from a hash of the campaign's salt and their id."""

from hashlib import sha256

import numpy as np
import polars as pl

from liftkit.engine.arrays import Flags, Ints


def draw_holdout(ids: pl.Series, salt: str, share: float) -> tuple[Flags, Ints]:
    """Whether each id is held out, and a random number that orders tied scores. Users rely on these never changing."""
    prefix = f"{salt}:"
    digests = b"".join([sha256((prefix + each).encode()).digest() for each in ids.to_list()])
    draws = np.frombuffer(digests, ">u8").reshape(-1, 4)[:, :2].astype(np.uint64)
    return draws[:, 0] < np.uint64(share * 2**64), draws[:, 1]
