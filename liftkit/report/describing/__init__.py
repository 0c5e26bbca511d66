"""Results as content: findings in plain sentences, figures, charts and tables."""
