"""Threads, compiled kernels, progress and scratch files."""
