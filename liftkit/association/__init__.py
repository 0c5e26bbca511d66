"""Market-basket analysis: what sells together."""
