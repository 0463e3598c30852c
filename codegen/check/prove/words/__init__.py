"""Proves that word code computes what its source does. docs/proofs.md has the method."""
