"""Symbolic execution of a listing, which checks its timing and the ABI."""
