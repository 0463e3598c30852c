"""Says which nodes to compare, and by which rule. Nothing here is trusted."""
