"""Optimisers for concave objectives."""
