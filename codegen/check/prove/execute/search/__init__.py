"""Guesses at the invariants of loops, and at solutions. Nothing here is trusted."""
