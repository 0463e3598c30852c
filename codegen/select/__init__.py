"""Instruction selection for word-level code."""
