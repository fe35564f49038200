"""The built-in proposals. Each is a subclass that a user could have written."""
