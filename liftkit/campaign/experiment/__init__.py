"""Randomised trials: their size, and what they showed."""
