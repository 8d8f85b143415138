"""The tests that take the window for one normal distribution: `zscore`, `grubbs` and `mahalanobis`."""
