"""One ranking of the scores, and the gains, metrics and curves that follow from it."""
