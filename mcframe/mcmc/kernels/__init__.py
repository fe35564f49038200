"""The built-in kernels. Each is a subclass that a user could have written."""
