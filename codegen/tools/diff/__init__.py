"""Comparing two versions of generated assembly, for a reviewer."""
