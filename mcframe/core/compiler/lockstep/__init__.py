"""Runs several turns of a loop at once, one in each lane of a vector.

The code generator vectorises only innermost loops. Here the turns go through inner loops
together, and through branches under a mask, as in Pharr and Mark (2012), "ispc: a SPMD compiler
for high-performance CPU programming". `hints.side_by_side` marks the loops.
"""
