"""Turns syntax trees into the typed program: names, types, secrecy and compile-time values."""
