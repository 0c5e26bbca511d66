"""From terms to coefficients: the design matrix, likelihoods, penalties and solvers."""
