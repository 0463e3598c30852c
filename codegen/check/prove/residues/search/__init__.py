"""Guesses which values are equal. Nothing here is trusted."""
