"""Field formulas, and their rewriting to integers of known range."""
