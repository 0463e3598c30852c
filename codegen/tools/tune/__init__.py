"""The search for a better schedule."""
