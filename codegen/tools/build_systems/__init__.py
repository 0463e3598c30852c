"""What a firmware's build needs beside the unit: rules, library layouts and a self-test."""
