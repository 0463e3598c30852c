"""What is known of an instruction, for every core."""
