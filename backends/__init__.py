"""One folder for each family of cores."""
