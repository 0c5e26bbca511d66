"""What one column holds: labels, numbers, dates or outcomes, parsed from text where needed."""
