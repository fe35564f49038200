"""Quantities that depend on a whole path. Each is a subclass that a user could have written."""
