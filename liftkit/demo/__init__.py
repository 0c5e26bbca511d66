"""The seeded synthetic retailer."""
