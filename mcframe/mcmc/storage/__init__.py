"""Runs that outlive their process: saved, loaded, and checked before they carry on."""
