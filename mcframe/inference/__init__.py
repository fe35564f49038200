"""Fitting and filtering: the only part that knows both chains and paths."""
