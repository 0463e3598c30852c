"""Testing assembled code in simulators against the oracle."""
