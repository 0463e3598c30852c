"""Formulas over prime fields and wide integers, as integers with known ranges."""
