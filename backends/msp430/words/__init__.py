"""Tiles for word code."""
