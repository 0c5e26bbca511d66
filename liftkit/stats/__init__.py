"""Intervals and Newton's method, on arrays."""
