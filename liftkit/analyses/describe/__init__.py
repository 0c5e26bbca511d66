"""Results as page content: findings in plain sentences, headline figures, charts and tables."""
