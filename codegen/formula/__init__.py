"""Field and wide-integer arithmetic, a whole formula at a time."""
