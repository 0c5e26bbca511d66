"""Features, the design matrix, fitting and saved models."""
