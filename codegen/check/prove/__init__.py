"""Proofs about assembled code."""
