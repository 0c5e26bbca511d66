"""A table's columns made ready for an analysis: datasets, expressions, customers and order lines."""
