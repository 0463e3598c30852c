"""What a core gives away through its power, in a model."""
