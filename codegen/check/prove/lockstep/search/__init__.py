"""Guesses where the two sides are level, and what a trip keeps. Nothing here is trusted."""
