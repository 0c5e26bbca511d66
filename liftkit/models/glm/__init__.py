"""Logistic, multinomial and ordinal regression."""
