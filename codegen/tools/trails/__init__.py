"""Best differential and linear trails of a round of additions, rotations and XORs."""
