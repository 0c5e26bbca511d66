"""The one ranking of the scores, which every metric reads."""
