"""Proofs of results over the integers and prime fields."""
