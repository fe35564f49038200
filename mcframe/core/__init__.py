"""Compilation, random streams and running chunks: what every algorithm stands on."""
