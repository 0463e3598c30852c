"""Reading and parsing sources."""
