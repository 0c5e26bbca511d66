"""What a column holds: labels, numbers, dates and outcomes."""
