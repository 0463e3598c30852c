"""What each function promises: derived from the source, written in the unit, read by the prover."""
