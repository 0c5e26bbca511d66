"""Fitting a model and judging it on rows that it has not seen."""
