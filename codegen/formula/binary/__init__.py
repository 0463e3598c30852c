"""Polynomials over GF(2): carry-less products, and arithmetic in binary fields."""
