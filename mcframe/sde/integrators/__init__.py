"""The built-in schemes. Each is a subclass that a user could have written."""
