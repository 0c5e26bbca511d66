"""Synthetic data with known answers, for `lk.synthetic_retailer` and `liftkit demo`."""
