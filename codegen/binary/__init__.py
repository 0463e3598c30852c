"""Formulas over binary fields."""
