"""The distributions that are sampled."""
