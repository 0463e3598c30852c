"""Machine code on virtual registers, and its allocation."""
