"""Scheduled reports: from a spec and a date to a folder of pages and tables."""
