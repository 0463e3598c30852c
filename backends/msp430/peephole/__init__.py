"""Improvements that need the registers to be known."""
