"""How good a score is: gains, AUC, curves, thresholds, confusion and drift."""
