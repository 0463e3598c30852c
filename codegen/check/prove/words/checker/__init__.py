"""Gates, sums, and the rules that join two nodes. It imports nothing of the search."""
