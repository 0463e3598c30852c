"""From source text to the typed program, and the oracle that interprets it."""
