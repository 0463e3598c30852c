"""Benchmarks of cycles, RAM and code size."""
