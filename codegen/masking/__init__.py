"""First-order Boolean masking: gadgets, shares, and code that keeps them apart."""
