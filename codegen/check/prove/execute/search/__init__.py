"""Guesses at invariants, solutions and dead registers. Nothing here is trusted."""
