"""Primitives that the library lacks, as their specifications give them, beside equally plain C."""
