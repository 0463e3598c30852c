"""The grammar of the language, and editor highlighting."""
