"""Argument parsing and printing; no analysis."""
