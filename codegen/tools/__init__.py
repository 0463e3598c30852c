"""What the commands other than `build` and `verify` run."""
