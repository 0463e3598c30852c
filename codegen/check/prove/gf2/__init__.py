"""Proofs of results over GF(2)."""
