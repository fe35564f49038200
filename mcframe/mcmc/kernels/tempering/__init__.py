"""Kernels that cross between modes by way of flatter versions of the target."""
