"""Fitting, scoring, explaining, exporting and saving models."""
