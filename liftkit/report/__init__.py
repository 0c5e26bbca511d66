"""Scheduled reports: a spec, a period, and the files that a manager reads and an operator keeps."""
