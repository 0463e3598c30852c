"""The text of a unit."""
