"""Association rules: generating, measuring and testing them."""
