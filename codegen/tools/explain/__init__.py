"""Where a unit's cycles go."""
