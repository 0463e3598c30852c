"""Where a unit's cycles go, and the search for a schedule that saves some."""
