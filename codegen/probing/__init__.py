"""Exact reasoning about masks: whether a whole word's distribution depends on a secret.

The compiler asks it of each wire and transition, and `leak --prove` of the assembled code.
"""
