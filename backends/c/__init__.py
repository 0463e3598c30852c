"""Portable C99, for tests on a host. Data lies as it does on a 32-bit core."""

WORD_BITS = 32
POINTER_BITS = 32
WIDE_WORDS = False
