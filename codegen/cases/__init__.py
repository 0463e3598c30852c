"""Inputs for an op, and what the oracle says must come of them."""
