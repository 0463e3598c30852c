"""Control flow, memory and words, in structured single-assignment form."""
