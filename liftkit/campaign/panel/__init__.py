"""From an order log to a row for each customer and cut-off."""
