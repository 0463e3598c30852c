"""Tiles for multi-precision arithmetic."""
