"""Panels: an order log as a row for each customer and cut-off."""
