"""Tiles for polynomials over GF(2)."""
