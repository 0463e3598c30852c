"""Checks of assembled code: simulation, proof and leakage."""
