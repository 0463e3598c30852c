"""Simulated power traces of assembled code: exact checks, t-tests and attacks."""
