"""Statistics on plain arrays: intervals, tests, multiple testing, quantiles and folds."""
